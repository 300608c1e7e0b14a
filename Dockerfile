ARG GO_IMAGE=golang:1.26-bookworm

FROM ${GO_IMAGE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends libsecp256k1-dev
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
# netgo and osusergo keep out the parts of glibc that a static binary cannot load.
RUN CGO_ENABLED=1 go build -trimpath -tags libsecp256k1,netgo,osusergo \
      -ldflags "-s -w -X main.version=${VERSION} -linkmode external -extldflags -static" \
      -o /image/usr/local/bin/hookd ./cmd/hookd
RUN install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && printf 'root:x:0:0::/:\nhookd:x:65532:65532::/data:\n' > /image/etc/passwd \
 && printf 'root:x:0:\nhookd:x:65532:\n' > /image/etc/group \
 && mkdir -p /writable/data /writable/tmp

FROM scratch
COPY --from=build /image /
COPY --from=build --chown=65532:65532 /writable /
USER 65532:65532
ENV PATH=/usr/local/bin HOOKD_LISTEN=:8080 HOOKD_DATA=/data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=10s --start-period=90s CMD ["hookd", "health"]
ENTRYPOINT ["hookd"]
CMD ["serve"]

package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/hookd/hookd/internal/event"
)

const (
	maxPictures = 4 // as many as Discord shows together
	maxAlt      = 300
)

var (
	pictureTypes = []string{"image/jpeg", "image/png", "image/gif", "image/webp"}

	// warningLabels are those that an author puts on a post so that apps cover its pictures.
	warningLabels = []string{"porn", "sexual", "nudity", "graphic-media"}
)

func (d describer) post() item {
	it := d.card()
	if d.event.Get("commit.operation").Str == event.Update {
		it.add(styleText, text("✏️ Edited"))
	}
	d.addRef(&it, "↩️ Replying to ", d.record.Get("reply.parent.uri").Str)
	body := postText(d.record, d.room)
	it.add(styleText, body...)
	it.summary = it.author.title() + ": " + cmp.Or(oneLine(plain(body), maxLineExcerpt), "a new post")

	embed := d.record.Get("embed")
	media := embed
	if beside := embed.Get("media"); beside.IsObject() {
		media = beside
	}
	if d.room > 0 {
		d.addPictures(&it, media)
		d.addLinkCard(&it, media.Get("external"), body)
	}
	if media.Get("video").Exists() {
		it.add(styleText, text("🎬 "), link("Watch the video", it.url))
	}
	d.addRef(&it, "💬 Quoting ", cmp.Or(embed.Get("record.uri").Str, embed.Get("record.record.uri").Str))
	return it
}

func (d describer) addRef(it *item, opening, uri string) {
	if uri == "" {
		return
	}
	name, excerpt := d.ref(uri, maxExcerpt)
	it.add(styleText, append([]span{text(opening)}, name...)...)
	if excerpt != "" {
		it.add(styleQuote, text(excerpt))
	}
}

// picture finds a blob of the record among the context's links. The URL is empty if it is not there or not a picture.
func (d describer) picture(blob gjson.Result) picture {
	cid := cmp.Or(blob.Get("ref.$link").Str, blob.Get("cid").Str)
	for _, linked := range d.context.Get("links.blobs").ForEach {
		if mimeType := linked.Get("mimeType").Str; linked.Get("cid").Str == cid && slices.Contains(pictureTypes, mimeType) {
			return picture{url: safeURL(linked.Get("url").Str), webP: mimeType == "image/webp"}
		}
	}
	return picture{}
}

// warning returns the label by which the author asks for the post's pictures to be covered, or "".
func (d describer) warning() string {
	for _, label := range d.record.Get("labels.values").ForEach {
		if value := label.Get("val").Str; slices.Contains(warningLabels, value) {
			return value
		}
	}
	return ""
}

func (d describer) addPictures(it *item, media gjson.Result) {
	const maxCounted = 50
	total, warning := 0, d.warning()
	for _, field := range []string{"images", "items", "media"} { // The last two are a gallery's.
		for _, entry := range media.Get(field).ForEach {
			image := entry.Get("image")
			if !image.Exists() || total == maxCounted {
				continue
			}
			total++
			if p := d.picture(image); p.url != "" && len(it.pictures) < maxPictures && warning == "" && !d.picturesAsLinks {
				p.alt = cmp.Or(oneLine(entry.Get("alt").Str, maxAlt), "A picture")
				it.pictures = append(it.pictures, p)
			}
		}
	}
	left := total - len(it.pictures)
	if left == 0 {
		return
	}
	label := fmt.Sprint("See ", left)
	if len(it.pictures) > 0 {
		label += " more"
	}
	if label += " picture"; left > 1 {
		label += "s"
	}
	spans := []span{text("🖼️ "), link(label, it.url)}
	if warning != "" {
		spans = append(spans, text(" (marked as "+warning+")"))
	}
	it.add(styleText, spans...)
}

// addLinkCard keeps the title apart from the link, because the author can type any title for any URL.
func (d describer) addLinkCard(it *item, card gjson.Result, body []span) {
	target := span{url: safeURL(card.Get("uri").Str)}
	if target.url == "" {
		return
	}
	if title := oneLine(card.Get("title").Str, min(2*maxName, d.room)); title != "" {
		it.add(styleQuote, bold(title))
	}
	if description := oneLine(card.Get("description").Str, min(2*maxName, d.room)); description != "" {
		it.add(styleQuote, text(description))
	}
	if !slices.Contains(body, target) {
		it.add(styleQuote, target)
	}
	if p := d.picture(card.Get("thumb")); d.warning() == "" && !d.picturesAsLinks && !p.webP {
		it.thumbnail = p.url
	}
}

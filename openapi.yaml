openapi: 3.0.3
info:
  title: hookd
  version: "1"
  description: |
    Verified AT Protocol events, delivered as signed webhooks.

    Each operation under `/v1`, except the backup, is also served at `/xrpc/dev.hookd.<operationId>`,
    and `dev.hookd.<operationId>` is the `lxm` that a service-auth JWT needs for either route.
    A body is read as JSON whatever its `Content-Type`, up to 2 MiB. Unknown fields are refused by name.
    Someone else's subscription, set or key is 404. docs/api.md lists the limits, and docs/access.md the guests' quotas.
servers:
  - url: /
security:
  - bearer: []
tags:
  - {name: subscriptions, description: "Which events go to which URL, and how that is going."}
  - {name: sets, description: "Sets of accounts that you fill, which filters name as `set:NAME`."}
  - {name: keys, description: Long-lived credentials.}
  - {name: sign-in, description: "How the dashboard signs in with an atproto account, by OAuth. Only a page that hookd serves can use these."}
  - {name: service, description: The service as a whole.}
  - {name: xrpc, description: "The same methods for atproto clients. Success is always 200."}

paths:
  /v1/subscriptions:
    post:
      operationId: createSubscription
      tags: [subscriptions]
      summary: Create a subscription
      description: >-
        It gets every matching event that hookd reads after this answer, which shows the secret. A guest's endpoint is challenged first.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SubscriptionInput"}}}
      responses:
        "201": {$ref: "#/components/responses/Subscription"}
        default: {$ref: "#/components/responses/Error"}
      callbacks:
        webhook: {$ref: "#/components/callbacks/Webhook"}
    get:
      operationId: listSubscriptions
      tags: [subscriptions]
      summary: List subscriptions
      description: >-
        Oldest first, unless `sort` says otherwise. The admin sees everyone's.
      parameters: [{$ref: "#/components/parameters/Search"}, {$ref: "#/components/parameters/State"}, {$ref: "#/components/parameters/Sort"}, {$ref: "#/components/parameters/Limit"}, {$ref: "#/components/parameters/Cursor"}]
      responses:
        "200": {$ref: "#/components/responses/SubscriptionList"}
        default: {$ref: "#/components/responses/Error"}
  /v1/subscriptions/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: getSubscription
      tags: [subscriptions]
      summary: Show a subscription
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updateSubscription
      tags: [subscriptions]
      summary: Change a subscription
      description: >-
        A JSON merge patch. Absent fields stay, objects merge, `filters` is replaced whole, and null clears an optional field.
      parameters: [{$ref: "#/components/parameters/IfMatch"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SubscriptionPatch"}}}
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: putSubscription
      tags: [subscriptions]
      summary: Create or replace a subscription by name
      description: >-
        Safe to repeat. Absent fields return to their defaults, but the state is kept, and so is the secret unless one is given. The secret is shown only on creation.
      parameters: [{$ref: "#/components/parameters/IfMatch"}, {$ref: "#/components/parameters/IfNoneMatch"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SubscriptionPut"}}}
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        "201": {$ref: "#/components/responses/Subscription"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSubscription
      tags: [subscriptions]
      summary: Delete a subscription and its queue
      parameters: [{$ref: "#/components/parameters/IfMatch"}]
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Error"}
  /v1/subscriptions/{id}/check:
    parameters: [{$ref: "#/components/parameters/Id"}]
    put:
      operationId: checkSubscription
      tags: [subscriptions]
      summary: Say what putting a subscription would change
      description: >-
        It changes nothing, and refuses what `putSubscription` would, except that a `set:NAME` need not exist yet.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SubscriptionPut"}}}
      responses:
        "200": {$ref: "#/components/responses/SubscriptionCheck"}
        default: {$ref: "#/components/responses/Error"}
  /v1/subscriptions/{id}/test:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: testSubscription
      tags: [subscriptions]
      summary: Send a ping now
      description: >-
        The attempt is returned whether or not the receiver accepted it. A guest's subscription that is unconfirmed or disabled gets 409.
      responses:
        "200": {$ref: "#/components/responses/Attempt"}
        default: {$ref: "#/components/responses/Error"}
  /v1/subscriptions/{id}/pause:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: pauseSubscription
      tags: [subscriptions]
      summary: Stop delivering
      description: >-
        Events queue meanwhile. A subscription that is disabled or unconfirmed keeps its state.
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        default: {$ref: "#/components/responses/Error"}
  /v1/subscriptions/{id}/resume:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: resumeSubscription
      tags: [subscriptions]
      summary: Deliver again, and retry at once
      description: >-
        A guest's subscription that is unconfirmed or disabled is challenged again.
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        default: {$ref: "#/components/responses/Error"}
  /v1/subscriptions/{id}/rotate-secret:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: rotateSecret
      tags: [subscriptions]
      summary: Replace the signing secret
      description: >-
        The answer shows the new secret. Both sign during the grace period.
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Rotation"}}}
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        default: {$ref: "#/components/responses/Error"}
  /v1/subscriptions/{id}/replay:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: replay
      tags: [subscriptions]
      summary: Send kept events again
      description: >-
        Each is sent once. Those that were dead letters no longer are.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Replay"}}}
      responses:
        "200": {$ref: "#/components/responses/Requeued"}
        default: {$ref: "#/components/responses/Error"}
  /v1/subscriptions/{id}/purge:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: purge
      tags: [subscriptions]
      summary: Drop the backlog
      description: >-
        The events that wait to be sent are replaced by a `gap` with the reason `purged`. Delivered events and dead letters stay.
      responses:
        "200": {$ref: "#/components/responses/Purged"}
        default: {$ref: "#/components/responses/Error"}
  /v1/subscriptions/{id}/events:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: listEvents
      tags: [subscriptions]
      summary: List kept events
      description: >-
        Newest first, each with its `status`.
      parameters: [{$ref: "#/components/parameters/EventIds"}, {$ref: "#/components/parameters/Limit"}, {$ref: "#/components/parameters/Cursor"}]
      responses:
        "200": {$ref: "#/components/responses/EventList"}
        default: {$ref: "#/components/responses/Error"}
  /v1/subscriptions/{id}/attempts:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: listAttempts
      tags: [subscriptions]
      summary: List recent requests to the receiver
      description: >-
        Newest first.
      parameters: [{$ref: "#/components/parameters/Limit"}, {$ref: "#/components/parameters/Cursor"}]
      responses:
        "200": {$ref: "#/components/responses/AttemptList"}
        default: {$ref: "#/components/responses/Error"}
  /v1/subscriptions/{id}/dead-letters:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: listDeadLetters
      tags: [subscriptions]
      summary: List events that the receiver would not take
      description: >-
        Oldest first.
      parameters: [{$ref: "#/components/parameters/Limit"}, {$ref: "#/components/parameters/Cursor"}]
      responses:
        "200": {$ref: "#/components/responses/DeadLetterList"}
        default: {$ref: "#/components/responses/Error"}
  /v1/subscriptions/{id}/dead-letters/redrive:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: redrive
      tags: [subscriptions]
      summary: Queue the dead letters again
      responses:
        "200": {$ref: "#/components/responses/Requeued"}
        default: {$ref: "#/components/responses/Error"}
  /v1/preview:
    post:
      operationId: previewFilters
      tags: [subscriptions]
      summary: Show what some filters match
      description: >-
        Listens to the live events for `seconds`, or until it has `limit` of them. They are verified as for a subscription. Nothing is kept or sent.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/PreviewInput"}}}
      responses:
        "200": {$ref: "#/components/responses/Preview"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sets:
    get:
      operationId: listSets
      tags: [sets]
      summary: List your sets
      description: >-
        In order of name. Everyone, the admin too, sees only their own.
      parameters: [{$ref: "#/components/parameters/Limit"}, {$ref: "#/components/parameters/Cursor"}]
      responses:
        "200": {$ref: "#/components/responses/SetList"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sets/{name}:
    parameters: [{$ref: "#/components/parameters/SetName"}]
    put:
      operationId: putSet
      tags: [sets]
      summary: Create a set, or replace its members
      description: >-
        Safe to repeat. A set of over 100,000 members cannot be replaced; add and remove members instead.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SetInput"}}}
      responses:
        "200": {$ref: "#/components/responses/Set"}
        "201": {$ref: "#/components/responses/Set"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: getSet
      tags: [sets]
      summary: Show a set
      responses:
        "200": {$ref: "#/components/responses/Set"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSet
      tags: [sets]
      summary: Delete a set
      description: >-
        409 while a subscription names it.
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Error"}
  /v1/sets/{name}/check:
    parameters: [{$ref: "#/components/parameters/SetName"}]
    put:
      operationId: checkSet
      tags: [sets]
      summary: Check a set's members, and look up their handles
      description: >-
        It changes nothing, and refuses the members that `putSet` would. It does not count them against a quota.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SetInput"}}}
      responses:
        "200": {$ref: "#/components/responses/SetCheck"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sets/{name}/members:
    parameters: [{$ref: "#/components/parameters/SetName"}]
    post:
      operationId: updateSet
      tags: [sets]
      summary: Add and remove members
      description: >-
        Up to 10,000 accounts in all, as one transaction that holds for every event read after this answer. Safe to repeat.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SetChange"}}}
      responses:
        "200": {$ref: "#/components/responses/Set"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listSetMembers
      tags: [sets]
      summary: List a set's members
      description: >-
        In order of DID.
      parameters: [{$ref: "#/components/parameters/Limit"}, {$ref: "#/components/parameters/Cursor"}]
      responses:
        "200": {$ref: "#/components/responses/MemberList"}
        default: {$ref: "#/components/responses/Error"}
  /v1/keys:
    post:
      operationId: createKey
      tags: [keys]
      summary: Make an API key
      description: >-
        Takes a service-auth JWT or the admin token, never another key. The key acts as whoever made it, and is shown only now.
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/KeyInput"}}}
      responses:
        "201": {$ref: "#/components/responses/Key"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listKeys
      tags: [keys]
      summary: List API keys
      description: >-
        Oldest first. The admin sees everyone's.
      parameters: [{$ref: "#/components/parameters/Limit"}, {$ref: "#/components/parameters/Cursor"}]
      responses:
        "200": {$ref: "#/components/responses/KeyList"}
        default: {$ref: "#/components/responses/Error"}
  /v1/keys/{id}:
    parameters: [{$ref: "#/components/parameters/KeyId"}]
    delete:
      operationId: deleteKey
      tags: [keys]
      summary: Revoke an API key
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Error"}
  /v1/status:
    get:
      operationId: getStatus
      tags: [service]
      summary: Show upstreams, lag, rates and rejections
      description: >-
        Only the admin sees labelers that the caller's own subscriptions do not use. A guest's counts are its own, and those that are only the server's are 0.
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Error"}
  /v1/backup:
    get:
      operationId: getBackup
      tags: [service]
      summary: Download a consistent copy of the database
      description: For the admin only. The copy holds signing secrets and header values.
      responses:
        "200":
          description: A bbolt file.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Error"}

  /oauth/start:
    post:
      operationId: startSignIn
      tags: [sign-in]
      summary: Begin a sign-in, and set the cookie that holds it
      security: []
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SignInInput"}}}
      responses:
        "200":
          description: Where the user approves it.
          content: {application/json: {schema: {$ref: "#/components/schemas/SignInRedirect"}}}
        default: {$ref: "#/components/responses/Error"}
  /oauth/callback:
    get:
      operationId: signInCallback
      tags: [sign-in]
      summary: Where the account's server sends the browser back
      security: []
      responses:
        "303": {description: "To the dashboard, with `#oauth=` and the escaped query."}
  /oauth/finish:
    post:
      operationId: finishSignIn
      tags: [sign-in]
      summary: Trade the callback's query and the cookie for a session
      security: []
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SignInCallback"}}}
      responses:
        "200":
          description: The new session.
          content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}
        default: {$ref: "#/components/responses/Error"}
  /oauth/sign-out:
    post:
      operationId: signOut
      tags: [sign-in]
      summary: End the session whose token is sent
      responses:
        "204": {description: "It has ended, now or earlier."}
        default: {$ref: "#/components/responses/Error"}
  /oauth-client-metadata.json:
    get:
      operationId: getOAuthClientMetadata
      tags: [sign-in]
      summary: What authorization servers read about this hookd
      description: It is 404 unless the public URL is HTTPS, with a domain name and no port.
      security: []
      responses:
        "200":
          description: A client metadata document, as atproto's OAuth specification defines it.
          content: {application/json: {schema: {type: object, additionalProperties: true}}}
        default: {$ref: "#/components/responses/Error"}

  /healthz:
    get:
      operationId: getHealth
      tags: [service]
      summary: 200 while the process and its store work, whatever the upstream does
      security: []
      responses:
        "200": {$ref: "#/components/responses/Health"}
        "503": {$ref: "#/components/responses/Error"}
    head:
      operationId: headHealth
      tags: [service]
      summary: The same status, with no body
      security: []
      responses:
        "200": {description: All is well.}
        "503": {description: It is not.}
  /readyz:
    get:
      operationId: getReadiness
      tags: [service]
      summary: 200 when the upstream is connected too
      security: []
      responses:
        "200": {$ref: "#/components/responses/Health"}
        "503": {$ref: "#/components/responses/Error"}
    head:
      operationId: headReadiness
      tags: [service]
      summary: The same status, with no body
      security: []
      responses:
        "200": {description: All is well.}
        "503": {description: It is not.}
  /openapi.yaml:
    get:
      operationId: getOpenAPI
      tags: [service]
      summary: This file
      security: []
      responses:
        "200":
          description: An OpenAPI document.
          content: {application/yaml: {schema: {type: object, additionalProperties: true}}}
  /.well-known/did.json:
    get:
      operationId: getDIDDocument
      tags: [service]
      summary: The service's DID document, whose `id` is the `aud` of a service-auth JWT
      security: []
      responses:
        "200":
          description: A DID document with one service, `#hookd`.
          content: {application/json: {schema: {$ref: "#/components/schemas/DIDDocument"}}}
  /:
    get:
      operationId: getDashboard
      tags: [service]
      summary: The dashboard
      security: []
      responses:
        "200":
          description: A page.
          content: {text/html: {}}
  /assets/{file}:
    get:
      operationId: getAsset
      tags: [service]
      summary: A script, style or image of the dashboard
      security: []
      parameters: [{name: file, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: The file.
          content: {"*/*": {}}
        "404": {description: No such file.}

  /xrpc/dev.hookd.createSubscription:
    post:
      operationId: dev.hookd.createSubscription
      tags: [xrpc]
      summary: Create a subscription
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SubscriptionInput"}}}
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.listSubscriptions:
    get:
      operationId: dev.hookd.listSubscriptions
      tags: [xrpc]
      summary: List subscriptions
      parameters: [{$ref: "#/components/parameters/Search"}, {$ref: "#/components/parameters/State"}, {$ref: "#/components/parameters/Sort"}, {$ref: "#/components/parameters/Limit"}, {$ref: "#/components/parameters/Cursor"}]
      responses:
        "200": {$ref: "#/components/responses/SubscriptionList"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.getSubscription:
    get:
      operationId: dev.hookd.getSubscription
      tags: [xrpc]
      summary: Show a subscription
      parameters: [{$ref: "#/components/parameters/QueryId"}]
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.updateSubscription:
    post:
      operationId: dev.hookd.updateSubscription
      tags: [xrpc]
      summary: Change a subscription
      parameters: [{$ref: "#/components/parameters/OptionalQueryId"}, {$ref: "#/components/parameters/QueryIfMatch"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/XrpcPatch"}}}
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.putSubscription:
    post:
      operationId: dev.hookd.putSubscription
      tags: [xrpc]
      summary: Create or replace a subscription by name
      parameters: [{$ref: "#/components/parameters/OptionalQueryId"}, {$ref: "#/components/parameters/QueryIfMatch"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SubscriptionPut"}}}
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.checkSubscription:
    post:
      operationId: dev.hookd.checkSubscription
      tags: [xrpc]
      summary: Say what putting a subscription would change
      parameters: [{$ref: "#/components/parameters/OptionalQueryId"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SubscriptionPut"}}}
      responses:
        "200": {$ref: "#/components/responses/SubscriptionCheck"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.deleteSubscription:
    post:
      operationId: dev.hookd.deleteSubscription
      tags: [xrpc]
      summary: Delete a subscription and its queue
      parameters: [{$ref: "#/components/parameters/OptionalQueryId"}, {$ref: "#/components/parameters/QueryIfMatch"}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/XrpcId"}}}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.testSubscription:
    post:
      operationId: dev.hookd.testSubscription
      tags: [xrpc]
      summary: Send a ping now
      parameters: [{$ref: "#/components/parameters/OptionalQueryId"}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/XrpcId"}}}
      responses:
        "200": {$ref: "#/components/responses/Attempt"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.pauseSubscription:
    post:
      operationId: dev.hookd.pauseSubscription
      tags: [xrpc]
      summary: Stop delivering
      parameters: [{$ref: "#/components/parameters/OptionalQueryId"}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/XrpcId"}}}
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.resumeSubscription:
    post:
      operationId: dev.hookd.resumeSubscription
      tags: [xrpc]
      summary: Deliver again, and retry at once
      parameters: [{$ref: "#/components/parameters/OptionalQueryId"}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/XrpcId"}}}
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.rotateSecret:
    post:
      operationId: dev.hookd.rotateSecret
      tags: [xrpc]
      summary: Replace the signing secret
      parameters: [{$ref: "#/components/parameters/OptionalQueryId"}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/XrpcRotation"}}}
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.replay:
    post:
      operationId: dev.hookd.replay
      tags: [xrpc]
      summary: Send kept events again
      parameters: [{$ref: "#/components/parameters/OptionalQueryId"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/XrpcReplay"}}}
      responses:
        "200": {$ref: "#/components/responses/Requeued"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.purge:
    post:
      operationId: dev.hookd.purge
      tags: [xrpc]
      summary: Drop the backlog
      parameters: [{$ref: "#/components/parameters/OptionalQueryId"}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/XrpcId"}}}
      responses:
        "200": {$ref: "#/components/responses/Purged"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.listEvents:
    get:
      operationId: dev.hookd.listEvents
      tags: [xrpc]
      summary: List kept events
      parameters: [{$ref: "#/components/parameters/QueryId"}, {$ref: "#/components/parameters/EventIds"}, {$ref: "#/components/parameters/Limit"}, {$ref: "#/components/parameters/Cursor"}]
      responses:
        "200": {$ref: "#/components/responses/EventList"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.listAttempts:
    get:
      operationId: dev.hookd.listAttempts
      tags: [xrpc]
      summary: List recent requests to the receiver
      parameters: [{$ref: "#/components/parameters/QueryId"}, {$ref: "#/components/parameters/Limit"}, {$ref: "#/components/parameters/Cursor"}]
      responses:
        "200": {$ref: "#/components/responses/AttemptList"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.listDeadLetters:
    get:
      operationId: dev.hookd.listDeadLetters
      tags: [xrpc]
      summary: List events that the receiver would not take
      parameters: [{$ref: "#/components/parameters/QueryId"}, {$ref: "#/components/parameters/Limit"}, {$ref: "#/components/parameters/Cursor"}]
      responses:
        "200": {$ref: "#/components/responses/DeadLetterList"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.redrive:
    post:
      operationId: dev.hookd.redrive
      tags: [xrpc]
      summary: Queue the dead letters again
      parameters: [{$ref: "#/components/parameters/OptionalQueryId"}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/XrpcId"}}}
      responses:
        "200": {$ref: "#/components/responses/Requeued"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.previewFilters:
    post:
      operationId: dev.hookd.previewFilters
      tags: [xrpc]
      summary: Show what some filters match
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/PreviewInput"}}}
      responses:
        "200": {$ref: "#/components/responses/Preview"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.putSet:
    post:
      operationId: dev.hookd.putSet
      tags: [xrpc]
      summary: Create a set, or replace its members
      parameters: [{$ref: "#/components/parameters/OptionalQuerySetName"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/XrpcSetInput"}}}
      responses:
        "200": {$ref: "#/components/responses/Set"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.checkSet:
    post:
      operationId: dev.hookd.checkSet
      tags: [xrpc]
      summary: Check a set's members, and look up their handles
      parameters: [{$ref: "#/components/parameters/OptionalQuerySetName"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/XrpcSetInput"}}}
      responses:
        "200": {$ref: "#/components/responses/SetCheck"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.updateSet:
    post:
      operationId: dev.hookd.updateSet
      tags: [xrpc]
      summary: Add and remove members
      parameters: [{$ref: "#/components/parameters/OptionalQuerySetName"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/XrpcSetChange"}}}
      responses:
        "200": {$ref: "#/components/responses/Set"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.listSets:
    get:
      operationId: dev.hookd.listSets
      tags: [xrpc]
      summary: List your sets
      parameters: [{$ref: "#/components/parameters/Limit"}, {$ref: "#/components/parameters/Cursor"}]
      responses:
        "200": {$ref: "#/components/responses/SetList"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.getSet:
    get:
      operationId: dev.hookd.getSet
      tags: [xrpc]
      summary: Show a set
      parameters: [{$ref: "#/components/parameters/QuerySetName"}]
      responses:
        "200": {$ref: "#/components/responses/Set"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.listSetMembers:
    get:
      operationId: dev.hookd.listSetMembers
      tags: [xrpc]
      summary: List a set's members
      parameters: [{$ref: "#/components/parameters/QuerySetName"}, {$ref: "#/components/parameters/Limit"}, {$ref: "#/components/parameters/Cursor"}]
      responses:
        "200": {$ref: "#/components/responses/MemberList"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.deleteSet:
    post:
      operationId: dev.hookd.deleteSet
      tags: [xrpc]
      summary: Delete a set
      parameters: [{$ref: "#/components/parameters/OptionalQuerySetName"}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/XrpcSetName"}}}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.createKey:
    post:
      operationId: dev.hookd.createKey
      tags: [xrpc]
      summary: Make an API key
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/KeyInput"}}}
      responses:
        "200": {$ref: "#/components/responses/Key"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.listKeys:
    get:
      operationId: dev.hookd.listKeys
      tags: [xrpc]
      summary: List API keys
      parameters: [{$ref: "#/components/parameters/Limit"}, {$ref: "#/components/parameters/Cursor"}]
      responses:
        "200": {$ref: "#/components/responses/KeyList"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.deleteKey:
    post:
      operationId: dev.hookd.deleteKey
      tags: [xrpc]
      summary: Revoke an API key
      parameters: [{$ref: "#/components/parameters/OptionalQueryId"}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/XrpcId"}}}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /xrpc/dev.hookd.getStatus:
    get:
      operationId: dev.hookd.getStatus
      tags: [xrpc]
      summary: Show upstreams, lag, rates and rejections
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: A service-auth JWT (good for one call), an API key (`hk_...`), a session's token (`hks_...`) or the admin token.

  parameters:
    Id: {name: id, in: path, required: true, schema: {type: string}, description: "A subscription's id or name. PUT creates only by name."}
    KeyId: {name: id, in: path, required: true, schema: {type: string}, description: "A key's id (`key_...`), not the key."}
    QueryId: {name: id, in: query, required: true, schema: {type: string}, description: "A subscription's id or name."}
    OptionalQueryId: {name: id, in: query, schema: {type: string}, description: "Instead of `id` in the body."}
    SetName: {name: name, in: path, required: true, schema: {type: string}, description: "Up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit. It is stored in lower case."}
    QuerySetName: {name: name, in: query, required: true, schema: {type: string}, description: "A set's name."}
    OptionalQuerySetName: {name: name, in: query, schema: {type: string}, description: "Instead of `name` in the body."}
    IfMatch: {name: If-Match, in: header, schema: {type: string}, description: "The subscription's `etag`. If it has changed since, the answer is 412."}
    IfNoneMatch: {name: If-None-Match, in: header, schema: {type: string}, description: "With `*`, the call only creates. If the name is taken, the answer is 412."}
    QueryIfMatch: {name: ifMatch, in: query, schema: {type: string}, description: "The subscription's `etag`, as in the header If-Match, which a PDS does not pass on."}
    Search: {name: q, in: query, schema: {type: string}, description: "Text to find in the name, URL or id, ignoring case."}
    State: {name: state, in: query, schema: {type: string, enum: [active, paused, disabled, unconfirmed, done, failing]}, description: "`failing` is disabled, or the last request for its events failed."}
    Sort: {name: sort, in: query, schema: {type: string, enum: [created, -created, name, -name, queued, -queued, lastMatch, -lastMatch]}, description: "Least first, or with `-` most first."}
    EventIds: {name: ids, in: query, schema: {type: string}, description: "Up to 500 event ids, with commas between. They are looked for among the events of the listed attempts, and the newest 10,000."}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}, description: "A page may hold fewer. Only a page without `cursor` is the last."}
    Cursor: {name: cursor, in: query, schema: {type: string}, description: From the previous page.}

  callbacks:
    Webhook:
      "{$request.body#/url}":
        post:
          summary: What hookd sends to a receiver
          description: >-
            Signed as https://www.standardwebhooks.com specifies. Delivery is at least once, in order for each
            account, and by default one request at a time. A retry keeps its `webhook-id` and body. This is the body of the format `events`.
          security: []
          parameters:
            - {name: webhook-id, in: header, required: true, schema: {type: string}}
            - {name: webhook-timestamp, in: header, required: true, schema: {type: integer, format: int64}, description: Unix seconds.}
            - {name: webhook-signature, in: header, required: true, schema: {type: string}, description: "`v1,<base64>`; two, with a space between, while a secret is being rotated."}
          requestBody:
            required: true
            content: {application/json: {schema: {$ref: "#/components/schemas/Webhook"}}}
          responses:
            "2XX":
              description: Accepted, if it comes within `delivery.timeoutMs`. Only the answer to a challenge needs a body.
              content: {application/json: {schema: {$ref: "#/components/schemas/ChallengeAnswer"}}}
            "410": {description: Disables the subscription.}
            "413": {description: Halves the batch.}
            default: {description: "Retried with backoff, or after `Retry-After`. Redirects are not followed."}
      "{$request.body#/alertUrl}":
        post:
          summary: What hookd sends when somebody should look
          description: Signed as a webhook is. A Discord or Slack URL gets a chat message instead.
          security: []
          requestBody:
            required: true
            content: {application/json: {schema: {$ref: "#/components/schemas/Alert"}}}
          responses:
            "2XX": {description: Accepted.}
            default: {description: Retried with backoff for a day.}

  responses:
    Subscription:
      description: The subscription.
      headers:
        ETag: {description: The same as `etag`., schema: {type: string}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Subscription"}}}
    SubscriptionList:
      description: A page of subscriptions.
      content: {application/json: {schema: {$ref: "#/components/schemas/SubscriptionList"}}}
    Attempt:
      description: The request and its outcome.
      content: {application/json: {schema: {$ref: "#/components/schemas/Attempt"}}}
    Requeued:
      description: How many events were queued.
      content: {application/json: {schema: {$ref: "#/components/schemas/Requeued"}}}
    Purged:
      description: How many events were dropped.
      content: {application/json: {schema: {$ref: "#/components/schemas/Purged"}}}
    Preview:
      description: What matched.
      content: {application/json: {schema: {$ref: "#/components/schemas/Preview"}}}
    EventList:
      description: A page of events.
      content: {application/json: {schema: {$ref: "#/components/schemas/EventList"}}}
    AttemptList:
      description: A page of attempts.
      content: {application/json: {schema: {$ref: "#/components/schemas/AttemptList"}}}
    DeadLetterList:
      description: A page of dead letters.
      content: {application/json: {schema: {$ref: "#/components/schemas/DeadLetterList"}}}
    Set:
      description: The set.
      content: {application/json: {schema: {$ref: "#/components/schemas/Set"}}}
    SubscriptionCheck:
      description: What a PUT would do.
      content: {application/json: {schema: {$ref: "#/components/schemas/SubscriptionCheck"}}}
    SetCheck:
      description: The members that a PUT would store.
      content: {application/json: {schema: {$ref: "#/components/schemas/SetCheck"}}}
    SetList:
      description: A page of sets.
      content: {application/json: {schema: {$ref: "#/components/schemas/SetList"}}}
    MemberList:
      description: A page of members.
      content: {application/json: {schema: {$ref: "#/components/schemas/MemberList"}}}
    Key:
      description: The new key.
      content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}
    KeyList:
      description: A page of keys.
      content: {application/json: {schema: {$ref: "#/components/schemas/KeyList"}}}
    Status:
      description: The state of the service.
      content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
    Health:
      description: All is well.
      content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
    Empty:
      description: Done.
      content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}
    Error:
      description: A refusal or a failure. The message says what to change.
      headers:
        WWW-Authenticate: {description: With 401., schema: {type: string}}
        Retry-After: {description: "Seconds to wait, with 429 and 503.", schema: {type: integer}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

  schemas:
    # Requests.
    SubscriptionInput:
      type: object
      additionalProperties: false
      required: [url, filters]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        url: {$ref: "#/components/schemas/ReceiverUrl"}
        filters: {$ref: "#/components/schemas/Filters"}
        batch: {$ref: "#/components/schemas/BatchInput"}
        headers: {$ref: "#/components/schemas/HeadersInput"}
        secret: {$ref: "#/components/schemas/Secret"}
        backfill: {$ref: "#/components/schemas/BackfillInput"}
        include: {$ref: "#/components/schemas/IncludeInput"}
        format: {$ref: "#/components/schemas/FormatInput"}
        body: {$ref: "#/components/schemas/BodyInput"}
        delivery: {$ref: "#/components/schemas/DeliveryInput"}
        alertUrl: {$ref: "#/components/schemas/AlertUrl"}
        acceptHandleChanges: {$ref: "#/components/schemas/AcceptHandleChanges"}
      example:
        name: my-bot
        url: https://bot.example/hook
        filters:
          - {dids: [alice.example], collections: [app.bsky.feed.post]}
          - {subjects: [bot.example]}
    SubscriptionPut:
      type: object
      additionalProperties: false
      required: [url, filters]
      description: It may be whatever a GET gave. The fields that only answers have change nothing. XRPC takes the name as `id` or as `name`.
      properties:
        id: {type: string}
        name: {$ref: "#/components/schemas/Name"}
        url: {$ref: "#/components/schemas/ReceiverUrl"}
        filters: {$ref: "#/components/schemas/Filters"}
        batch: {$ref: "#/components/schemas/BatchInput"}
        headers: {$ref: "#/components/schemas/HeadersInput"}
        secret: {$ref: "#/components/schemas/Secret"}
        backfill: {$ref: "#/components/schemas/BackfillInput"}
        include: {$ref: "#/components/schemas/IncludeInput"}
        format: {$ref: "#/components/schemas/FormatInput"}
        body: {$ref: "#/components/schemas/BodyInput"}
        delivery: {$ref: "#/components/schemas/DeliveryInput"}
        alertUrl: {$ref: "#/components/schemas/AlertUrl"}
        acceptHandleChanges: {$ref: "#/components/schemas/AcceptHandleChanges"}
        owner: {type: string}
        state: {type: string}
        stateReason: {type: string}
        createdAt: {type: string}
        stats: {type: object, additionalProperties: true}
        etag: {type: string}
        oldSecretUntil: {type: string}
        handles: {type: object, additionalProperties: {type: string}}
        warnings: {type: array, items: {$ref: "#/components/schemas/Warning"}}
    SubscriptionPatch:
      type: object
      additionalProperties: false
      properties:
        name: {$ref: "#/components/schemas/Name"}
        url: {$ref: "#/components/schemas/ReceiverUrl"}
        filters: {$ref: "#/components/schemas/Filters"}
        batch: {$ref: "#/components/schemas/BatchInput"}
        headers: {$ref: "#/components/schemas/HeadersInput"}
        secret: {$ref: "#/components/schemas/Secret"}
        backfill: {$ref: "#/components/schemas/BackfillInput"}
        include: {$ref: "#/components/schemas/IncludeInput"}
        format: {$ref: "#/components/schemas/FormatInput"}
        body: {$ref: "#/components/schemas/BodyInput"}
        delivery: {$ref: "#/components/schemas/DeliveryInput"}
        alertUrl: {$ref: "#/components/schemas/AlertUrl"}
        acceptHandleChanges: {$ref: "#/components/schemas/AcceptHandleChanges"}
    Name:
      type: string
      nullable: true
      maxLength: 100
      description: Unique for its owner, and usable in place of an id. Printable text that does not begin with `sub_`.
    ReceiverUrl:
      type: string
      maxLength: 2048
      description: HTTPS at a public address, unless hookd runs with `--allow-private` or `--allow-net`.
    Secret:
      type: string
      nullable: true
      description: "`whsec_` and base64. Generated if absent. Changing it here has no grace period."
    Filters:
      type: array
      minItems: 1
      maxItems: 100
      description: An event that matches any filter is delivered, once.
      items: {$ref: "#/components/schemas/Filter"}
    Filter:
      type: object
      additionalProperties: false
      minProperties: 1
      description: >-
        Every field must match, and within a field any value. An empty filter, an empty list, null and a
        combination that can never match are refused. An account may be given as a DID, a handle, `@Handle`
        or a bsky.app URL, and is stored as its DID.
      properties:
        dids: {type: array, minItems: 1, maxItems: 10000, items: {type: string}, description: "The account that wrote the record, or was labelled."}
        didsIn: {type: array, minItems: 1, maxItems: 20, items: {type: string}, description: "As `dids`, for the members of these sets. A set is the URL or `at://` URI of a list or starter pack, `follows:ACCOUNT`, `blocks:ACCOUNT`, `label:VALUE`, `label:VALUE@LABELER`, `collection:NSID` or `set:NAME`."}
        didsNotIn: {type: array, minItems: 1, maxItems: 20, items: {type: string}, description: "Leaves out the members of these sets, written as in `didsIn`. It is refused alone."}
        collections: {type: array, minItems: 1, maxItems: 100, items: {type: string}, description: An NSID or `prefix.*`.}
        operations: {type: array, minItems: 1, items: {type: string, enum: [create, update, delete]}}
        kinds: {type: array, minItems: 1, items: {type: string, enum: [commit, identity, account, sync, label, member]}}
        subjects: {type: array, minItems: 1, maxItems: 10000, items: {type: string}, description: "An account or an `at://` URI that a record points at. The subject's own records never match."}
        subjectsIn: {type: array, minItems: 1, maxItems: 20, items: {type: string}, description: "As `subjects`, for the members of these sets, written as in `didsIn`. Only a member's records about itself are left out."}
        keywords: {type: array, minItems: 1, maxItems: 1000, items: {type: string}, description: "Words, phrases or `#tags` in the record's text, ignoring case."}
        keywordFields: {type: array, minItems: 1, items: {type: string, enum: [text, alt, card, any]}, description: "Where `keywords` are looked for: the text (the default), the alt text of images and video, a link card's title and description, or every string."}
        domains: {type: array, minItems: 1, maxItems: 1000, items: {type: string}, description: "A host that a facet or a link card links to, or one above it. A URL is stored as its host."}
        langs: {type: array, minItems: 1, maxItems: 100, items: {type: string}, description: "A BCP 47 tag in the record's `langs`, or its first subtags, ignoring case: `en` matches `en-US`."}
        embeds: {type: array, minItems: 1, items: {type: string, enum: [image, video, link, quote]}, description: "What a post embeds. Media beside a quote count, a gallery is `image`, and `link` is a link card."}
        labels: {type: array, minItems: 1, maxItems: 100, items: {type: string}, description: Label values; `*` is any.}
        labelers: {type: array, minItems: 1, maxItems: 20, items: {type: string}, description: "Labelers' accounts, or `self` for self-labels. The default is the server's `--default-labeler`."}
        where: {type: string, minLength: 1, maxLength: 2000, description: A CEL expression over `event` and `record`.}
    BatchInput:
      type: object
      nullable: true
      additionalProperties: false
      description: A batch leaves when it is full, or `maxWaitMs` after its first event. Null restores a default.
      properties:
        maxEvents: {type: integer, nullable: true, minimum: 1, maximum: 1000, description: 100 by default.}
        maxBytes: {type: integer, nullable: true, minimum: 1, maximum: 4000000, description: "98,304 by default. A larger event goes alone."}
        maxWaitMs: {type: integer, nullable: true, minimum: 0, maximum: 300000, description: 0 by default.}
    HeadersInput:
      type: object
      nullable: true
      description: >-
        Up to 20 headers, 8 KiB in all, sent with each request; never the signing or hop-by-hop ones.
        `***` keeps a header's stored value, and null removes the header.
      additionalProperties: {type: string, nullable: true}
    BackfillInput:
      type: object
      nullable: true
      additionalProperties: false
      description: Sends history first, with `live` false. Changing it starts history again.
      properties:
        source: {type: string, nullable: true, enum: [repos, jetstream, null], description: "By default `repos` when every filter has `dids` or `didsIn`, else `jetstream`, which guests may not use. With `repos`, a filter that has exact `collections` and no accounts is given the `collection:` set of each as `didsIn`."}
        since: {type: string, nullable: true, format: date-time, description: "Leaves out what is older. With `repos`, a record is dated by its key."}
        afterSeq: {type: integer, format: int64, nullable: true, minimum: 0, description: Jetstream only.}
        beforeSeq: {type: integer, format: int64, nullable: true, minimum: 1, description: Jetstream only.}
        labels: {type: boolean, nullable: true, description: "Send label filters their labelers' past labels."}
        snapshot: {type: boolean, nullable: true, description: "Stop at the end of history, in state `done`."}
    IncludeInput:
      type: array
      nullable: true
      description: The parts of `context` to add to commit and label events.
      items: {type: string, enum: [author, links, refs]}
    FormatInput:
      type: string
      nullable: true
      enum: [events, discord, slack, custom, null]
      description: By default `custom` with a `body`, `discord` or `slack` for a new URL that is one of theirs, and otherwise `events`.
    BodyInput:
      type: string
      nullable: true
      maxLength: 2000
      description: "For `custom`: a CEL expression over `event`, `record` and `context`. A map or list is sent as JSON, a string as text, and null skips the event."
    DeliveryInput:
      type: object
      nullable: true
      additionalProperties: false
      description: Null restores a default.
      properties:
        concurrency: {type: integer, nullable: true, minimum: 1, maximum: 64, description: "Requests in flight; 1 by default, and 4 at most for a guest. Each account's events stay in order."}
        timeoutMs: {type: integer, nullable: true, minimum: 1000, maximum: 120000, description: "15,000 by default."}
        maxRequestsPerSecond: {type: number, nullable: true, description: "At least 0.0001, and it may be a fraction. Retries count. There is no limit by default."}
        successStatuses: {type: array, nullable: true, items: {type: integer, minimum: 200, maximum: 599}, description: Further statuses that mean accepted. A redirect is still not followed.}
    AlertUrl:
      type: string
      nullable: true
      maxLength: 2048
      description: Gets a signed request when somebody should look. It has the same rules as `url`, and is not sent `headers`.
    AcceptHandleChanges:
      type: boolean
      description: Follows a handle that now leads to another account than when it was last given. Without this, the answer is 409 `HandleChanged`.
    PreviewInput:
      type: object
      additionalProperties: false
      required: [filters]
      properties:
        filters: {$ref: "#/components/schemas/Filters"}
        seconds: {type: integer, minimum: 0, maximum: 30, description: "How long to listen; 10 by default. 0 only checks the request, and gives its warnings."}
        limit: {type: integer, minimum: 1, maximum: 100, description: 20 by default.}
        include: {$ref: "#/components/schemas/IncludeInput"}
        format: {$ref: "#/components/schemas/FormatInput"}
        body: {$ref: "#/components/schemas/BodyInput"}
    Rotation:
      type: object
      additionalProperties: false
      properties:
        secret: {$ref: "#/components/schemas/NewSecret"}
        graceSeconds: {$ref: "#/components/schemas/GraceSeconds"}
    NewSecret: {type: string, description: "`whsec_` and base64. Generated if absent."}
    GraceSeconds: {type: integer, minimum: 0, maximum: 2592000, description: "How long the old secret signs too; 86,400 by default."}
    Replay:
      type: object
      additionalProperties: false
      required: [since]
      properties:
        since: {$ref: "#/components/schemas/Time"}
    SetInput:
      type: object
      additionalProperties: false
      required: [members]
      properties:
        members: {$ref: "#/components/schemas/Members"}
        acceptHandleChanges: {$ref: "#/components/schemas/AcceptHandleChanges"}
    SetChange:
      type: object
      additionalProperties: false
      description: No account may be in both lists.
      properties:
        add: {$ref: "#/components/schemas/Accounts"}
        remove: {$ref: "#/components/schemas/Accounts"}
    Members: {type: array, maxItems: 50000, items: {type: string}, description: "Accounts, spelt as in `dids`. It may be empty."}
    Accounts: {type: array, maxItems: 10000, items: {type: string}, description: "Accounts, spelt as in `dids`."}
    KeyInput:
      type: object
      additionalProperties: false
      properties:
        name: {type: string, maxLength: 100, description: A reminder of where the key is used.}

    # XRPC has no path parameters, so its bodies may carry `id`, or a set's `name`.
    XrpcId:
      type: object
      additionalProperties: false
      properties:
        id: {type: string}
    XrpcPatch:
      type: object
      additionalProperties: false
      properties:
        id: {type: string}
        name: {$ref: "#/components/schemas/Name"}
        url: {$ref: "#/components/schemas/ReceiverUrl"}
        filters: {$ref: "#/components/schemas/Filters"}
        batch: {$ref: "#/components/schemas/BatchInput"}
        headers: {$ref: "#/components/schemas/HeadersInput"}
        secret: {$ref: "#/components/schemas/Secret"}
        backfill: {$ref: "#/components/schemas/BackfillInput"}
        include: {$ref: "#/components/schemas/IncludeInput"}
        format: {$ref: "#/components/schemas/FormatInput"}
        body: {$ref: "#/components/schemas/BodyInput"}
        delivery: {$ref: "#/components/schemas/DeliveryInput"}
        alertUrl: {$ref: "#/components/schemas/AlertUrl"}
        acceptHandleChanges: {$ref: "#/components/schemas/AcceptHandleChanges"}
    XrpcRotation:
      type: object
      additionalProperties: false
      properties:
        id: {type: string}
        secret: {$ref: "#/components/schemas/NewSecret"}
        graceSeconds: {$ref: "#/components/schemas/GraceSeconds"}
    XrpcReplay:
      type: object
      additionalProperties: false
      required: [since]
      properties:
        id: {type: string}
        since: {$ref: "#/components/schemas/Time"}
    XrpcSetName:
      type: object
      additionalProperties: false
      properties:
        name: {type: string}
    XrpcSetInput:
      type: object
      additionalProperties: false
      required: [members]
      properties:
        name: {type: string}
        members: {$ref: "#/components/schemas/Members"}
        acceptHandleChanges: {$ref: "#/components/schemas/AcceptHandleChanges"}
    XrpcSetChange:
      type: object
      additionalProperties: false
      description: No account may be in both lists.
      properties:
        name: {type: string}
        add: {$ref: "#/components/schemas/Accounts"}
        remove: {$ref: "#/components/schemas/Accounts"}

    # Answers. Later versions may add fields.
    Time: {type: string, format: date-time}
    Count: {type: integer, format: int64, minimum: 0}
    Empty: {type: object}
    Error:
      type: object
      required: [error, message]
      properties:
        error:
          type: string
          enum: [InvalidRequest, AuthenticationRequired, Forbidden, QuotaExceeded, NotFound, MethodNotAllowed, Conflict, HandleChanged,
            PreconditionFailed, PayloadTooLarge, RateLimitExceeded, InternalServerError, MethodNotImplemented, Unavailable, StorageFull]
        message: {type: string, example: "filters[0].dids[2]: must be a string, not a number"}
        field: {type: string, example: "filters[0].dids[2]", description: "The one field at fault, if there is one. The message then begins with it and a colon."}
    Warning:
      type: object
      description: Something that is legal and probably wrong.
      required: [field, message]
      properties:
        field: {type: string, example: "filters[0].collections[1]"}
        message: {type: string}
    Subscription:
      type: object
      required: [id, owner, url, filters, batch, format, delivery, state, createdAt, stats]
      properties:
        id: {type: string, pattern: ^sub_}
        name: {type: string}
        owner: {type: string, description: "A DID, or `admin`."}
        url: {type: string}
        filters: {$ref: "#/components/schemas/Filters"}
        batch:
          type: object
          required: [maxEvents, maxBytes, maxWaitMs]
          properties:
            maxEvents: {type: integer}
            maxBytes: {type: integer}
            maxWaitMs: {type: integer}
        headers: {type: object, additionalProperties: {type: string, enum: ["***"]}, description: Values are never shown.}
        backfill:
          type: object
          required: [source]
          properties:
            source: {type: string, enum: [repos, jetstream]}
            since: {$ref: "#/components/schemas/Time"}
            afterSeq: {$ref: "#/components/schemas/Count"}
            beforeSeq: {$ref: "#/components/schemas/Count"}
            labels: {type: boolean}
            snapshot: {type: boolean}
        include: {type: array, items: {type: string, enum: [author, links, refs]}}
        format: {type: string, enum: [events, discord, slack, custom]}
        body: {type: string}
        delivery:
          type: object
          required: [concurrency, timeoutMs]
          properties:
            concurrency: {type: integer}
            timeoutMs: {type: integer}
            maxRequestsPerSecond: {type: number}
            successStatuses: {type: array, items: {type: integer}}
        alertUrl: {type: string}
        secret: {type: string, pattern: ^whsec_, description: Only on creation and rotation.}
        state: {type: string, enum: [active, paused, disabled, unconfirmed, done]}
        stateReason: {type: string}
        createdAt: {$ref: "#/components/schemas/Time"}
        stats: {$ref: "#/components/schemas/Stats"}
        etag: {type: string, description: "For `If-Match`, quotes included. It changes with the settings and the state, and not with `stats`."}
        oldSecretUntil: {type: string, format: date-time, description: Present while the secret before the last rotation signs too. Another rotation ends that.}
        handles: {$ref: "#/components/schemas/Handles"}
        warnings: {type: array, items: {$ref: "#/components/schemas/Warning"}}
    Stats:
      type: object
      required: [queued, delivered, dead, breaker]
      properties:
        queued: {$ref: "#/components/schemas/Count"}
        delivered: {$ref: "#/components/schemas/Count"}
        dead: {$ref: "#/components/schemas/Count"}
        oldestQueued: {$ref: "#/components/schemas/Time"}
        lastMatch: {$ref: "#/components/schemas/Time"}
        lastSuccess: {$ref: "#/components/schemas/Time"}
        lastError: {type: string}
        lastErrorAt: {$ref: "#/components/schemas/Time"}
        breaker: {type: string, enum: [closed, open, half-open]}
        nextAttempt: {$ref: "#/components/schemas/Time"}
        whereErrors: {$ref: "#/components/schemas/Count"}
        upstreams: {type: array, items: {$ref: "#/components/schemas/Upstream"}, description: The streams that this subscription depends on.}
        sets: {type: array, items: {$ref: "#/components/schemas/SetStats"}, description: The sets that its filters name.}
        backfill: {$ref: "#/components/schemas/BackfillProgress"}
    SetStats:
      type: object
      description: A filter matches nothing until each of its sets has been ready once.
      required: [set, state, members]
      properties:
        set: {type: string, description: As the filters name it.}
        state: {type: string, enum: [loading, ready, failed]}
        members: {$ref: "#/components/schemas/Count"}
        error: {type: string, description: "Why it failed, or what is wrong with one that is ready, such as a limit that it has reached."}
    BackfillProgress:
      type: object
      required: [source, state, done, total, records]
      description: "`done` and `total` count accounts for `repos`, and sequence numbers for `jetstream`."
      properties:
        source: {type: string, enum: [repos, jetstream]}
        state: {type: string, enum: [running, done]}
        done: {$ref: "#/components/schemas/Count"}
        total: {$ref: "#/components/schemas/Count"}
        records: {$ref: "#/components/schemas/Count"}
        error: {type: string}
        failed:
          type: array
          maxItems: 100
          description: Accounts whose repository could not be had.
          items: {$ref: "#/components/schemas/BackfillFailure"}
    BackfillFailure:
      type: object
      required: [did, error]
      properties:
        did: {type: string}
        error: {type: string}
    SubscriptionList:
      type: object
      required: [subscriptions, total]
      properties:
        total: {type: integer, format: int64, minimum: 0, description: How many there are on all the pages.}
        subscriptions: {type: array, items: {$ref: "#/components/schemas/Subscription"}}
        cursor: {type: string}
    Attempt:
      type: object
      required: [webhookId, type, time, durationMs, events, ok]
      properties:
        webhookId: {type: string}
        type: {type: string, enum: [events, ping, challenge]}
        time: {$ref: "#/components/schemas/Time"}
        durationMs: {$ref: "#/components/schemas/Count"}
        events: {$ref: "#/components/schemas/Count"}
        eventIds: {type: array, items: {type: string}, description: The events in the request. `listEvents` takes them as `ids`.}
        ok: {type: boolean}
        status: {type: integer, description: Absent when no answer came.}
        error: {type: string}
        response: {type: string, description: At most the first 4 KiB of the answer.}
    AttemptList:
      type: object
      required: [attempts]
      properties:
        attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}}
        cursor: {type: string}
    EventList:
      type: object
      required: [events]
      properties:
        handles: {$ref: "#/components/schemas/Handles"}
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        cursor: {type: string}
    DeadLetterList:
      type: object
      required: [deadLetters]
      properties:
        handles: {$ref: "#/components/schemas/Handles"}
        deadLetters: {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}
        cursor: {type: string}
    DeadLetter:
      type: object
      required: [event, attempt]
      properties:
        event: {$ref: "#/components/schemas/Event"}
        attempt: {$ref: "#/components/schemas/Attempt"}
    Requeued:
      type: object
      required: [queued]
      properties:
        queued: {$ref: "#/components/schemas/Count"}
    Purged:
      type: object
      required: [dropped]
      properties:
        dropped: {$ref: "#/components/schemas/Count"}
    Preview:
      type: object
      required: [events, seconds, warnings]
      properties:
        events: {type: array, items: {$ref: "#/components/schemas/Event"}, description: Oldest first.}
        seconds: {type: number, description: How long it listened. XRPC rounds it.}
        warnings: {type: array, items: {$ref: "#/components/schemas/Warning"}}
        handles: {$ref: "#/components/schemas/Handles"}
        requests: {type: array, items: {$ref: "#/components/schemas/PreviewedRequest"}, description: "With `include`, `format` or `body`: one for each event that would be sent."}
    PreviewedRequest:
      type: object
      required: [contentType, body]
      properties:
        contentType: {type: string}
        body: {type: string}
    Handles:
      type: object
      additionalProperties: {type: string}
      description: Verified handles by DID, for display, of up to 100 of the accounts in the answer. One that is not known yet may be in a later answer.
    Set:
      type: object
      required: [name, count, subscriptions, createdAt]
      properties:
        name: {type: string}
        count: {type: integer, format: int64, minimum: 0, description: How many members it has.}
        subscriptions: {type: integer, minimum: 0, description: How many subscriptions name it.}
        createdAt: {$ref: "#/components/schemas/Time"}
    SubscriptionCheck:
      type: object
      required: [changes, newHandles, warnings]
      properties:
        id: {type: string, description: Of the subscription that would be replaced. Absent if one would be created.}
        etag: {type: string, description: "Of the same, for `If-Match`."}
        name: {type: string, description: As it would be stored.}
        changes: {type: array, items: {type: string}, description: "The fields that would change, secrets included. Empty if one would be created."}
        newHandles: {$ref: "#/components/schemas/NewHandles"}
        warnings: {type: array, items: {$ref: "#/components/schemas/Warning"}}
    SetCheck:
      type: object
      required: [members, newHandles]
      properties:
        members: {type: array, items: {type: string}, description: "DIDs, in the order given."}
        newHandles: {$ref: "#/components/schemas/NewHandles"}
    NewHandles: {type: boolean, description: "Whether a PUT would remember a handle's account for the first time, and so notice later if it changes hands."}
    SetList:
      type: object
      required: [sets]
      properties:
        sets: {type: array, items: {$ref: "#/components/schemas/Set"}}
        cursor: {type: string}
    MemberList:
      type: object
      required: [members]
      properties:
        members: {type: array, items: {type: string}, description: DIDs.}
        handles: {$ref: "#/components/schemas/Handles"}
        cursor: {type: string}
    Key:
      type: object
      required: [id, owner, createdAt]
      properties:
        id: {type: string, pattern: ^key_}
        key: {type: string, pattern: ^hk_, description: Only on creation.}
        name: {type: string}
        owner: {type: string, description: "A DID, or `admin`."}
        createdAt: {$ref: "#/components/schemas/Time"}
    SignInInput:
      type: object
      required: [account, origin]
      properties:
        account: {type: string, description: "A handle, DID or profile URL."}
        origin: {type: string, description: "The page's `location.origin`."}
    SignInRedirect:
      type: object
      required: [url]
      properties:
        url: {type: string}
    SignInCallback:
      type: object
      required: [query]
      properties:
        query: {type: string, description: "The query that `/oauth/callback` was given."}
    Session:
      type: object
      required: [token, did, handle, expiresAt]
      properties:
        token: {type: string, pattern: ^hks_, description: Acts as an API key does.}
        did: {type: string}
        handle: {type: string, description: "Verified, or `handle.invalid`."}
        expiresAt: {$ref: "#/components/schemas/Time"}
    KeyList:
      type: object
      required: [keys]
      properties:
        keys: {type: array, items: {$ref: "#/components/schemas/Key"}}
        cursor: {type: string}
    Status:
      type: object
      description: Counters start at zero with the process.
      required: [version, serviceDid, caller, startedAt, upstreams, rates, history, rejections, subscriptions, subscriptionsByState, failing, queued, waiting, openBreakers, disk]
      properties:
        version: {type: string}
        serviceDid: {type: string}
        caller: {type: string, description: "Whom the credential stands for: a DID, or `admin`."}
        startedAt: {$ref: "#/components/schemas/Time"}
        upstreams: {type: array, items: {$ref: "#/components/schemas/Upstream"}}
        rates: {$ref: "#/components/schemas/Sample"}
        history: {type: array, items: {$ref: "#/components/schemas/Sample"}, description: Oldest first.}
        rejections: {type: object, additionalProperties: {$ref: "#/components/schemas/Count"}, description: "What was dropped, by reason."}
        subscriptions: {$ref: "#/components/schemas/Count"}
        subscriptionsByState: {type: object, additionalProperties: {$ref: "#/components/schemas/Count"}}
        failing: {type: integer, format: int64, minimum: 0, description: How many subscriptions the caller would find with `state=failing`.}
        queued: {$ref: "#/components/schemas/Count"}
        waiting: {type: integer, format: int64, description: Events whose account's key is being fetched.}
        openBreakers: {$ref: "#/components/schemas/Count"}
        disk:
          type: object
          required: [fileBytes, usedBytes, limitBytes]
          properties:
            fileBytes: {$ref: "#/components/schemas/Count"}
            usedBytes: {$ref: "#/components/schemas/Count"}
            limitBytes: {$ref: "#/components/schemas/Count"}
        cluster:
          type: object
          description: Only with `--nats`, and not for a guest. The counters then start at zero whenever another node begins to read.
          required: [nodes]
          properties:
            nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
    Node:
      type: object
      required: [id, reading, subscriptions]
      properties:
        id: {type: string, description: "The host's name and a random part, which is new each time that the node joins."}
        reading: {type: boolean, description: It holds the connections to the upstreams.}
        subscriptions: {type: integer, format: int64, minimum: 0, description: How many it delivers.}
    Upstream:
      type: object
      required: [kind, connected, cursor, lagMs]
      properties:
        kind: {type: string, enum: [firehose, jetstream, labeler]}
        did: {type: string, description: Of a labeler.}
        url: {type: string}
        connected: {type: boolean}
        cursor: {type: integer, format: int64}
        lastEvent: {$ref: "#/components/schemas/Time"}
        lagMs: {type: integer, format: int64, description: "How old the last event was when it was read, plus the time for which the stream has been down."}
        lastError: {type: string}
    Sample:
      type: object
      description: Averages over the few seconds that end at `time`. XRPC rounds them to whole numbers.
      required: [time, framesPerSec, matchedPerSec, deliveredPerSec, lagMs]
      properties:
        time: {$ref: "#/components/schemas/Time"}
        framesPerSec: {type: number}
        matchedPerSec: {type: number}
        deliveredPerSec: {type: number}
        lagMs: {type: integer, format: int64}
    Health:
      type: object
      required: [status]
      properties:
        status: {type: string, enum: [ok]}
    DIDDocument:
      type: object
      required: [id, service]
      properties:
        "@context": {type: array, items: {type: string}}
        id: {type: string}
        service:
          type: array
          items:
            type: object
            required: [id, type, serviceEndpoint]
            properties:
              id: {type: string}
              type: {type: string}
              serviceEndpoint: {type: string}

    # Webhooks.
    Webhook:
      type: object
      required: [type, timestamp, subscription, events]
      properties:
        type: {type: string, enum: [events, ping, challenge]}
        timestamp: {$ref: "#/components/schemas/Time"}
        subscription: {type: string, pattern: ^sub_}
        events: {type: array, items: {$ref: "#/components/schemas/Event"}, description: Empty for a ping or a challenge.}
        challenge: {type: string, description: "With the type `challenge`: the value to send back."}
      oneOf:
        - {required: [type], properties: {type: {type: string, enum: [events, ping]}}}
        - {required: [type, challenge], properties: {type: {type: string, enum: [challenge]}, challenge: {type: string}}}
    Alert:
      type: object
      description: The body of a request to an alert URL.
      required: [type, timestamp, events, alert]
      properties:
        type: {type: string, enum: [alert]}
        timestamp: {$ref: "#/components/schemas/Time"}
        subscription: {type: string, pattern: ^sub_, description: Absent from an alert about the server.}
        events: {type: array, maxItems: 0, items: {$ref: "#/components/schemas/Event"}}
        alert:
          type: object
          required: [reason, message]
          properties:
            reason: {type: string, enum: [failing, disabled, deadLetter, gap, recovered, upstream, disk]}
            message: {type: string}
    Context:
      type: object
      description: What `include` adds to a commit or label event in a webhook. It is not kept with the event.
      properties:
        author: {$ref: "#/components/schemas/Author"}
        links:
          type: object
          properties:
            web: {type: string, description: "The record's page on bsky.app, if it has one."}
            profile: {type: string}
            blobs:
              type: array
              items:
                type: object
                required: [cid]
                properties:
                  cid: {type: string}
                  mimeType: {type: string}
                  url: {type: string, description: On the author's PDS.}
        refs:
          type: object
          description: The first five records that this one points at, by URI. Null is one that is gone.
          additionalProperties:
            type: object
            nullable: true
            required: [cid]
            properties:
              cid: {type: string}
              record: {type: object, additionalProperties: true}
              author: {$ref: "#/components/schemas/Author"}
        missing: {type: array, items: {type: string, enum: [author, links, refs]}, description: The parts that could not be had in 5 s.}
    Author:
      type: object
      properties:
        handle: {type: string, description: "Verified in both directions, else `handle.invalid`."}
        displayName: {type: string}
        avatar: {type: string}
    ChallengeAnswer:
      type: object
      required: [challenge]
      properties:
        challenge: {type: string}
    Event:
      type: object
      description: Holds the one object that `kind` names.
      required: [id, kind, time, live, proof]
      properties:
        id: {type: string, pattern: ^evt_, description: "Derived from the content, so it is the same after a restart and from another hookd."}
        kind: {type: string, enum: [commit, identity, account, sync, label, member, gap]}
        did: {type: string, description: "The account, or for a label the labelled one. A gap has it if it is about one account."}
        time: {type: string, description: The upstream's.}
        context: {$ref: "#/components/schemas/Context"}
        status: {type: string, enum: [queued, delivered, dead], description: "Only in the list of kept events, and never in a webhook."}
        live: {type: boolean, description: False for history and repairs.}
        proof:
          type: string
          enum: [complete, signed, none]
          description: >-
            `complete`: the signature holds, the operation is in the signed tree, and the operations invert to the
            previous tree. `signed`: without the inversion; labels and fetched repositories too. `none`: the upstream's word.
        commit: {$ref: "#/components/schemas/EventCommit"}
        identity: {$ref: "#/components/schemas/EventIdentity"}
        account: {$ref: "#/components/schemas/EventAccount"}
        sync: {$ref: "#/components/schemas/EventSync"}
        label: {$ref: "#/components/schemas/EventLabel"}
        member: {$ref: "#/components/schemas/EventMember"}
        gap: {$ref: "#/components/schemas/EventGap"}
      # These let a generated type narrow by `kind`.
      oneOf:
        - {required: [kind, did, commit], properties: {kind: {type: string, enum: [commit]}, did: {type: string}, commit: {$ref: "#/components/schemas/EventCommit"}}}
        - {required: [kind, did, identity], properties: {kind: {type: string, enum: [identity]}, did: {type: string}, identity: {$ref: "#/components/schemas/EventIdentity"}}}
        - {required: [kind, did, account], properties: {kind: {type: string, enum: [account]}, did: {type: string}, account: {$ref: "#/components/schemas/EventAccount"}}}
        - {required: [kind, did, sync], properties: {kind: {type: string, enum: [sync]}, did: {type: string}, sync: {$ref: "#/components/schemas/EventSync"}}}
        - {required: [kind, did, label], properties: {kind: {type: string, enum: [label]}, did: {type: string}, label: {$ref: "#/components/schemas/EventLabel"}}}
        - {required: [kind, did, member], properties: {kind: {type: string, enum: [member]}, did: {type: string}, member: {$ref: "#/components/schemas/EventMember"}}}
        - {required: [kind, gap], properties: {kind: {type: string, enum: [gap]}, gap: {$ref: "#/components/schemas/EventGap"}}}
    EventCommit:
      type: object
      required: [rev, operation, collection, rkey, uri]
      properties:
        rev: {type: string}
        operation: {type: string, enum: [create, update, delete]}
        collection: {type: string}
        rkey: {type: string}
        uri: {type: string}
        cid: {type: string, description: Absent from a delete.}
        prev: {type: string, description: "The record's previous CID, when known."}
        record: {type: object, additionalProperties: true, description: "atproto JSON, with `$link` and `$bytes`. Absent from a delete."}
        recordError: {type: string, description: Why `record` is missing.}
        matched: {type: array, items: {type: string}, description: "On a delete: the subjects or keywords that the record had matched."}
    EventIdentity:
      type: object
      required: [handle]
      properties:
        handle: {type: string, description: "Verified in both directions, else `handle.invalid`."}
    EventAccount:
      type: object
      required: [active]
      properties:
        active: {type: boolean}
        status: {type: string}
    EventSync:
      type: object
      description: The repository was reset.
      required: [rev]
      properties:
        rev: {type: string}
    EventLabel:
      type: object
      required: [src, uri, val, neg, cts]
      properties:
        src: {type: string}
        uri: {type: string}
        cid: {type: string}
        val: {type: string}
        neg: {type: boolean}
        cts: {type: string}
        exp: {type: string}
    EventMember:
      type: object
      description: The account joined or left a set in `didsIn`. A set's first members are not announced.
      required: [set, active]
      properties:
        set: {type: string, description: As the filter names it.}
        active: {type: boolean, description: "True if it joined, false if it left."}
    EventGap:
      type: object
      description: Something may be missing. Sent whatever the filters say.
      required: [reason, to]
      properties:
        reason: {type: string, enum: [expired, upstream, chain, unverified, damaged, loading, purged]}
        from: {type: string}
        to: {type: string}
        dropped: {$ref: "#/components/schemas/Count"}

// The collections that can be picked rather than typed, each as [collection, label].

export const posts = "app.bsky.feed.post";

const reposts = ["app.bsky.feed.repost", "Reposts"];
const likes = ["app.bsky.feed.like", "Likes"];
const follows = ["app.bsky.graph.follow", "Follows"];
const blocks = ["app.bsky.graph.block", "Blocks"];

export const writtenByAnAccount = [[posts, "Posts"], reposts, likes, follows, blocks, ["app.bsky.actor.profile", "Profile changes"]];

export const pointingAtAnAccount = [[posts, "Mentions, replies and quotes"], reposts, likes, follows, blocks];

export const known = [
  ...writtenByAnAccount,
  ["app.bsky.graph.list", "Lists"],
  ["app.bsky.graph.listitem", "List members"],
  ["app.bsky.graph.starterpack", "Starter packs"],
  ["app.bsky.feed.generator", "Feeds"],
  ["site.standard.document", "Standard.site articles"],
  ["com.whtwnd.blog.entry", "WhiteWind entries"],
  ["xyz.statusphere.status", "Statusphere statuses"],
];

// Shows a request roughly as its receiver would. Pictures are other hosts', so only their places are shown.

import { h } from "../dom.js";
import { parseJSON } from "../http.js";
import { block } from "../parts.js";
import { jsonBlock } from "../subscription/events.js";

export function requestView({ contentType, body }, format) {
  const messageView = { discord: discordView, slack: slackView }[format];
  if (messageView) return h("figure", h("figcaption", "How it would look"), h("div.message", messageView(JSON.parse(body))));
  return contentType.includes("json") ? jsonBlock("What would be sent", parseJSON(body)) : block("What would be sent", body);
}

const picture = () => h("span.picture", "Picture");
const link = (label) => h("span.link", label);

function discordView({ embeds }) {
  return embeds.map(({ author, description = "", image, thumbnail }) => [
    author && h("strong", author.name),
    description.split(/```json\n(.*?)\n```/s).map((part, i) => (i % 2 ? h("pre", part) : part.split("\n").filter(Boolean).map(discordLine))),
    (image || thumbnail) && picture(),
  ]);
}

const discordLine = (line) => (line.startsWith("> ") ? h("blockquote", discordText(line.slice(2))) : h("p", discordText(line)));

// This reads only the markup that hookd writes: escapes, bold text, and links with and without a label.
function discordText(markup) {
  const pieces = markup.matchAll(/\\(.)|\*\*((?:\\.|[^\\*])+)\*\*|\[([^\]]+)\]\([^)\s]+\)|<([^>\s]+)>|[^\\*[<]+|./gsu);
  return [...pieces].map(([text, escaped, bold, label, url]) => escaped ?? (bold ? h("b", discordText(bold)) : (label ?? url) ? link(label ?? url) : text));
}

const slackView = ({ blocks }) => blocks.map(slackBlock);

const slackTags = { context: "p.context", rich_text: "div", rich_text_section: "p", rich_text_quote: "blockquote", rich_text_preformatted: "pre", divider: "hr" };

function slackBlock({ type, elements = [], text, url, style, alt_text: alt }) {
  switch (type) {
    case "text":
      return style?.bold ? h("b", text) : text;
    case "plain_text":
      return h("strong", text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&"));
    case "mrkdwn":
      return h("span.muted", text.replace(/<[^|>]*\|([^>]*)>/g, "$1"));
    case "link":
      return link(text ?? url);
    case "image":
      return alt !== "Avatar" && picture();
    default:
      return h(slackTags[type] ?? "div", elements.map(slackBlock));
  }
}

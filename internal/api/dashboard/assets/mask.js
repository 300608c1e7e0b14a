// Hides what may be secret in a webhook's URL. The API gives the URL whole, so this repeats the rules of render.MaskURL.
// A browser test holds the two together.

const mask = "***";
const minToken = 16; // A shorter part of a path is taken for a word.

const urlParts = /^((?:[A-Za-z]+:\/\/)?)(?:([^/?#]*|[^/?#:[]*:[0-9]*[^0-9/?#].*)@)?([^/?#]*)([^?#]*)(.*)$/s;
const chatPath = /^(.*\/webhooks\/[0-9]+\/|\/services\/T\w+\/B\w+\/)[^/]+(.*)$/s;
const secretPathHosts = /(^|\.)(ntfy\.[^/]+|hooks\.zapier\.com|hooks\.slack(-gov)?\.com|maker\.ifttt\.com)(:[0-9]+)?$/i;
const words = /^[A-Z]?[a-z]{1,14}[0-9]?([._-][A-Za-z][a-z]{0,14}[0-9]?|[A-Z][a-z]{2,14})*$/;
const plainParameters = ["wait", "thread_id", "api-version"];

const hide = (secret) => secret && mask;

export function maskURL(url) {
  const [, scheme, user, host, path, query] = url.match(urlParts);
  return scheme + (user ? `${maskUser(user)}@` : "") + host + maskPath(path, host) + query.replace(/[^?&#]+/g, maskParameter);
}

// With no password, the name is the token.
const maskUser = (user) => (/^[^:]*:./s.test(user) ? user.replace(/:.*/s, `:${mask}`) : mask);

function maskPath(path, host) {
  if (chatPath.test(path)) return path.replace(chatPath, `$1${mask}$2`);
  const isSecret = (segment) => secretPathHosts.test(host) || (new TextEncoder().encode(segment).length >= minToken && !words.test(segment));
  return path.split("/").map((segment) => (isSecret(segment) ? hide(segment) : segment)).join("/");
}

function maskParameter(pair) {
  const [, name, value] = pair.match(/^([^=]*)=(.*)$/s) ?? [];
  if (name === undefined || (/^=*$/.test(value) && name.length >= minToken)) return mask; // Base64 ends in =.
  return plainParameters.includes(name) ? pair : `${name}=${hide(value)}`;
}

// Addresses: #/models/NAME and #/models/NAME/domains/NAME. No name needs escaping.

export function route() {
  const [, model, domain] = location.hash.match(/^#\/models\/([\w.-]+)(?:\/domains\/([\w.-]+))?/) ?? [];
  return { model, domain };
}

export const linkTo = (model, domain) => `#/models/${model}${domain ? `/domains/${domain}` : ""}`;

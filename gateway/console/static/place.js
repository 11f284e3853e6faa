// Where the operator is. The page and its filters live in the URL: #/audit?client=agent

export function here() {
  const [, page, query] = location.hash.match(/^#\/(\w*)\??(.*)/) ?? [];
  return { page: page || "overview", params: Object.fromEntries(new URLSearchParams(query)) };
}

export function href(page, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#/${page}${query && `?${query}`}`;
}

export function go(page, params) {
  location.hash = href(page, params);
}

export const redraw = () => dispatchEvent(new Event("redraw"));

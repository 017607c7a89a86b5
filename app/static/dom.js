// Building the page. Names from files and models only ever become text nodes.

export const $ = (id) => document.getElementById(id);

export const percent = (share) => `${(share * 100).toFixed(1)}%`;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function showBlob(image, blob) {
  URL.revokeObjectURL(image.src);
  if (blob) image.src = URL.createObjectURL(blob);
  else image.removeAttribute("src");
}

/** The ten highest of `[name, value]`, in order. */
export const highest = (entries) => entries.toSorted((a, b) => b[1] - a[1]).slice(0, 10);

export function bar(tag, name, share, text) {
  const fill = element("span", { className: "fill" });
  fill.style.width = percent(share);
  return element(
    tag,
    { className: "bar" },
    element("span", { className: "name", title: name }, name),
    element("span", { className: "track" }, fill),
    element("span", { className: "number" }, text),
  );
}

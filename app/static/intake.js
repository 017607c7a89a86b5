// The ways that pictures get in: dropped, pasted, picked, photographed, or an example.

import { $, field } from "./dom.js";
import { state, update } from "./state.js";

let lastId = 0;

/** @param {Iterable<File> | null | undefined} files */
function add(files) {
  const added = [...(files ?? [])].map((file) => ({ id: ++lastId, file }));
  if (!added.length) return;
  update({ pictures: [...added, ...state.pictures], selected: added[0].id, explained: "" });
  requestAnimationFrame(() => $("main-card").scrollIntoView({ block: "nearest" }));
}

for (const [button, input] of [
  ["pick", "files"],
  ["photograph", "camera"],
]) {
  $(button).onclick = () => $(input).click();
  $(input).onchange = () => {
    add(field(input).files);
    field(input).value = ""; // so that the same file can be chosen again
  };
}
for (const name of ["cat.jpg", "coffee.jpg"]) {
  // Fetched now, so that it can be added while the server is away.
  const example = fetch(`static/${name}`).then((response) => response.blob());
  $(name).onclick = async () => add([new File([await example], name)]);
}
document.addEventListener("paste", (event) => add(event.clipboardData?.files));
for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") add(event.dataTransfer?.files);
  });
}

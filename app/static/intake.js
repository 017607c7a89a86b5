// The ways that pictures get in: dropped, pasted, picked, photographed, or an example.

import { $ } from "./dom.js";

export function onPictures(take) {
  const offer = (files) => files.length && take([...files]);

  for (const [button, input] of [["pick", "files"], ["photograph", "camera"]]) {
    $(button).addEventListener("click", () => $(input).click());
    $(input).addEventListener("change", () => {
      offer($(input).files);
      $(input).value = ""; // so that the same file can be chosen again
    });
  }
  for (const button of document.querySelectorAll(".example")) {
    button.addEventListener("click", async () => {
      const { file } = button.dataset;
      offer([new File([await (await fetch(`static/${file}`)).blob()], file)]);
    });
  }
  addEventListener("paste", (event) => offer(event.clipboardData.files));
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") offer(event.dataTransfer.files);
    });
  }
}

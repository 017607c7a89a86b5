// The chosen picture, on which a box can be dragged to classify only that region.

import { $, element, field, panel, percent } from "./dom.js";
import { previewOf } from "./pictures.js";
import { selected, state, update } from "./state.js";

/** @import { Picture, Preview, Region } from "./types.js" */

const LEAST_DRAG = 8; // screen pixels; anything less is a click

/** @param {Region | undefined} region */
function setRegion(region) {
  const pictures = state.pictures.map((picture) => (picture === selected() ? { ...picture, region } : picture));
  update({ pictures, explained: "" });
}

/** @param {HTMLElement} box @param {Region | undefined} region @param {Preview} preview */
function place(box, region, { width, height }) {
  box.hidden = !region;
  if (!region) return;
  const [left, top, right, bottom] = region;
  box.style.inset = [top / height, 1 - right / width, 1 - bottom / height, left / width].map(percent).join(" ");
}

/** @param {DOMRect} frame @param {Preview} preview @param {PointerEvent[]} corners @returns {Region} */
function regionBetween(frame, preview, ...corners) {
  const within = (/** @type {number} */ share) => Math.min(Math.max(share, 0), 1);
  const xs = corners.map((corner) => within((corner.clientX - frame.left) / frame.width) * preview.width);
  const ys = corners.map((corner) => within((corner.clientY - frame.top) / frame.height) * preview.height);
  return [
    Math.floor(Math.min(...xs)),
    Math.floor(Math.min(...ys)),
    Math.ceil(Math.max(...xs)),
    Math.ceil(Math.max(...ys)),
  ];
}

/** @param {Picture} picture @param {Preview} preview */
function frame(picture, preview) {
  const box = element("div", { id: "box" });
  const shown = element("img", { src: preview.url, alt: picture.file.name, draggable: false });
  const made = element("div", { id: "frame" }, shown, box);
  made.style.setProperty("--shape", `${preview.width / preview.height}`);
  place(box, picture.region, preview);
  made.onpointerdown = (start) => {
    const upTo = (/** @type {PointerEvent} */ end) => regionBetween(made.getBoundingClientRect(), preview, start, end);
    made.setPointerCapture(start.pointerId);
    made.onpointermove = (now) => place(box, upTo(now), preview);
    made.onpointerup = (end) => {
      const drag = Math.min(Math.abs(end.clientX - start.clientX), Math.abs(end.clientY - start.clientY));
      const [left, top, right, bottom] = upTo(end);
      if (drag >= LEAST_DRAG && right > left && bottom > top) setRegion([left, top, right, bottom]);
    };
    made.onlostpointercapture = () => {
      made.onpointermove = made.onpointerup = null;
      place(box, picture.region, preview);
    };
  };
  return made;
}

/** @param {Picture | undefined} picture */
export function drawPicture(picture) {
  const preview = picture && previewOf(picture);
  // The verdict says why a file cannot be read.
  $("picture").hidden = $("region-row").hidden = !preview || (preview.status === "failed" && !preview.error.passing);
  panel("picture", preview, (value) => [picture && frame(picture, value)], [picture]);
  if (document.activeElement !== $("region")) field("region").value = picture?.region?.join() ?? "";
  $("whole").hidden = !picture?.region;
}

$("whole").onclick = () => setRegion(undefined);
$("region-row").onsubmit = $("region").onchange = (/** @type {Event} */ event) => {
  event.preventDefault();
  const { value } = field("region");
  if (field("region").reportValidity())
    setRegion(value ? /** @type {Region} */ (value.split(",").map(Number)) : undefined);
};

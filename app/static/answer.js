// One picture's answer: the verdict in plain words, the probabilities, and the heat map.

import { latestOnly, request } from "./api.js";
import { $, bar, element, highest, percent, showBlob } from "./dom.js";

let shown = {};

/** The server's rule, applied here so that the slider needs no new upload. */
export function verdict({ prediction, error }, threshold) {
  if (!prediction) return error ? "error" : "…";
  return prediction.confidence >= threshold ? prediction.best_guess : "unknown";
}

function meaning({ best_guess: guess, confidence, familiarity }, threshold) {
  if (confidence >= threshold) return `The model is ${percent(confidence)} sure.`;
  if (familiarity < threshold) {
    return `The model gives only a ${percent(familiarity)} chance that this shows any of its classes.`;
  }
  return `Its best guess is “${guess}”, but it is only ${percent(confidence)} sure, which is below the threshold.`;
}

export function showVerdict(picture, threshold) {
  const { file, prediction, error } = picture;
  const doubt = prediction && prediction.confidence < threshold;
  $("filename").textContent = file.name;
  $("verdict").textContent = error ? "No answer" : verdict(picture, threshold);
  $("verdict").className = error ? "error" : doubt ? "doubt" : "";
  $("bars").className = doubt ? "doubt" : "";
  $("meaning").textContent = error ?? (prediction ? meaning(prediction, threshold) : "");
}

const showWhy = latestOnly(
  async (signal) => {
    const { model, file, label } = shown;
    for (const button of $("bars").querySelectorAll("button")) button.ariaPressed = button.value === label;
    if (!label) return;
    if (!$("show-heat").checked) {
      $("why-caption").textContent = "Your picture, if this browser can show its format.";
      return showBlob($("heat"), file);
    }
    showBlob($("heat"), await (await request("explain", { model: model.name, label }, file, signal)).blob());
    $("why-caption").textContent =
      `Covering the bright parts makes “${label}” less likely. Choose another class to see its map.`;
  },
  (error) => ($("why-caption").textContent = error.message),
);

export function showEvidence(model, { file, prediction }) {
  shown = { model, file, label: prediction?.best_guess };
  const rows = highest(Object.entries(prediction?.probabilities ?? {})).map(([name, share]) => {
    const button = Object.assign(bar("button", name, share, percent(share)), { value: name });
    button.addEventListener("click", () => {
      shown.label = name;
      showWhy();
    });
    return element("li", {}, button);
  });
  $("bars").replaceChildren(...rows);
  $("why").hidden = $("given").hidden = !prediction;
  showBlob($("heat"), null);
  showWhy();
}

$("show-heat").addEventListener("change", showWhy);

// "How good": the cached evaluation, its plots and the model card.

import { latestOnly, request } from "./api.js";
import { $, element, percent, showBlob } from "./dom.js";

const dark = matchMedia("(prefers-color-scheme: dark)");
let plotted;

function say(text) {
  $("quality").textContent = text;
}

const showPlots = latestOnly(
  async (signal) => {
    $("plots").hidden = !plotted;
    for (const image of plotted ? $("plots").children : []) {
      const query = { model: plotted.name, theme: dark.matches ? "dark" : "light" };
      showBlob(image, await (await request(`metrics/${image.dataset.plot}.png`, query, null, signal)).blob());
    }
  },
  (error) => say(error.message),
);

dark.addEventListener("change", showPlots);

/** `report` is the evaluation, or the Error that says why there is none. */
export function showQuality(model, report) {
  const entries = Object.entries(model.card).filter(([, text]) => text);
  $("card").replaceChildren(...entries.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]));
  plotted = report instanceof Error ? null : model;
  for (const image of $("plots").children) showBlob(image, null);
  showPlots();
  if (!plotted) return say(report.message);
  const { accuracy, samples, unknown, dataset } = report;
  const known = samples ? `Its best guess is right for ${percent(accuracy)} of ${samples.toLocaleString()} pictures. ` : "";
  const others = unknown
    ? `It says “unknown” to ${percent(unknown.rejected)} of ${unknown.samples.toLocaleString()} pictures of other things. `
    : "";
  say(`${known}${others}Measured on ${dataset}.`);
}

export function tradeOff(report, threshold) {
  const row = [report.at_threshold, ...(report.thresholds ?? [])].find((each) => each?.threshold === threshold);
  if (!row || row.answered === null) return "Below this confidence, the answer is “unknown”.";
  const right = row.accuracy === null ? "" : `, and ${percent(row.accuracy)} of those answers are right`;
  const others = row.unknown_rejected === null
    ? ""
    : ` ${percent(row.unknown_rejected)} of pictures of other things get “unknown”.`;
  return `In the evaluation, ${percent(row.answered)} of pictures of its classes get an answer${right}.${others}`;
}

// "Layers": stepping through a picture's layers.

import { latestOnly, request } from "./api.js";
import { $, bar, element, highest, percent } from "./dom.js";

const MEANINGS = {
  normalize: "The red, green and blue channels, shifted and scaled to lie around zero.",
  convolve: "Each channel is one filter's answer at every position.",
  relu: "Negative values become zero, so each channel keeps only where its pattern was found.",
  leaky_relu: "Negative values shrink almost to zero.",
  maxpool: "Each small window keeps only its largest value.",
  avgpool: "Each small window becomes its mean.",
  global_maxpool: "Each channel becomes one number: its largest value.",
  global_avgpool: "Each channel becomes one number: its mean.",
  residual: "The block's result is added to what went into it.",
  fullconnect: "Each score is a weighted sum of all the values before it.",
  merge: "The fine classes' probabilities are pooled into the model's own classes, and added to their scores.",
  reject: "“None of them” gets a score, which is high when all the others are low.",
  offset: "Each patch gets a pattern that says where in the picture it is.",
  layer_norm: "Each patch's channels are shifted and scaled to a standard spread.",
  mix: "Neighbouring channels are blended, so that no one of them stands out before rounding.",
  project: "Each channel is a weighted sum of the same patch's channels.",
  attend: "Each patch gathers from the patches that matter to it.",
  gelu: "Negative values fade smoothly to zero.",
  attention_pool: "The patches that matter most are gathered into one.",
  unit_length: "The features are scaled to length 1, so that only their direction counts.",
  softmax: "The scores become probabilities that add up to 1.",
};

let layers = [];
let names = [];

function step(index) {
  $("layer").value = index;
  const place = $("layer").valueAsNumber;
  const { type, shape, time, depth, picture, values } = layers[place];
  const scored = values !== null && values.length - names.length <= 1 && place >= layers.length - 2;
  $("layer-title").textContent = `${place + 1} of ${layers.length}: ${type}${depth ? ", in a residual block" : ""}`;
  $("layer-facts").textContent = `Output ${shape.join(" × ")} · ${time.toFixed(2)} ms in NumPy`
    + (shape[0] > 64 && !scored ? " · first 64 channels shown" : "");
  $("layer-meaning").textContent = MEANINGS[type];
  $("channels").src = picture;
  $("channels").hidden = scored;
  $("scores").hidden = !scored;
  if (!scored) return;
  const low = Math.min(0, ...values);
  const span = type === "softmax" ? 1 : Math.max(...values) - low || 1;
  const text = (value) => (type === "softmax" ? percent(value) : value.toFixed(2));
  const rows = highest(values.map((value, output) => [names[output] ?? "none of them", value]));
  $("scores").replaceChildren(...rows.map(([name, v]) => element("li", {}, bar("div", name, (v - low) / span, text(v)))));
}

function note(text) {
  $("layers-note").textContent = text;
  $("layers-note").hidden = !text;
  $("stepper").hidden = Boolean(text);
  $("layers").hidden = false;
}

export const showLayers = latestOnly(
  async (signal, model, file) => {
    if (!file) {
      $("layers").hidden = true;
      return;
    }
    const answer = await (await request("layers", { model: model.name }, file, signal)).json();
    [layers, names] = [answer.layers, model.classes];
    $("first-filters").hidden = !answer.filters;
    if (answer.filters) $("filters").src = answer.filters;
    $("layer").max = layers.length - 1;
    step($("layer").valueAsNumber);
    note("");
  },
  (error) => note(error.message),
);

$("layer").addEventListener("input", () => step($("layer").valueAsNumber));
$("previous").addEventListener("click", () => step($("layer").valueAsNumber - 1));
$("next").addEventListener("click", () => step($("layer").valueAsNumber + 1));

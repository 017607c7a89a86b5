// "Layers": stepping through a picture's layers.

import { json } from "./api.js";
import { $, bar, element, field, fill, highest, panel, percent, quiet } from "./dom.js";
import { asking, subject } from "./pictures.js";
import { use, valueOf } from "./resources.js";
import { state, update } from "./state.js";

/** @import { Layer, Model, Picture } from "./types.js" */

/** @type {Record<string, string>} */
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

/** @param {number[]} values @param {string[]} classes @param {boolean} areShares */
function scores(values, classes, areShares) {
  const rows = highest(values.map((value, output) => [classes[output] ?? "none of them", value]));
  const shown = rows.map(([, value]) => value);
  const [low, high] = areShares ? [0, 1] : [Math.min(-1e-9, ...shown), Math.max(0, ...shown)];
  const text = (/** @type {number} */ value) => (areShares ? percent(value) : value.toFixed(2));
  const items = rows.map(([name, value]) =>
    element("li", { className: "bar" }, ...bar(name, value, text(value), low, high)),
  );
  return element("ol", { id: "scores" }, ...items);
}

/** @param {Layer[]} layers @param {number} place @param {string[]} classes */
function step(layers, place, classes) {
  const { type, shape, time, depth, picture, values } = layers[place];
  const scored = values && [0, 1].includes(values.length - classes.length) && place >= layers.length - 2;
  const title = `${place + 1} of ${layers.length}: ${type}${depth ? ", in a residual block" : ""}`;
  const channels = element("img", { id: "channels", className: "pixels", src: picture, alt: "The layer's channels" });
  return [
    element("h3", { id: "layer-title" }, title),
    quiet(
      `Output ${shape.join(" × ")} · ${time.toFixed(2)} ms in NumPy`,
      shape[0] > 64 && !scored && " · first 64 shown",
    ),
    element("div", { className: "stage" }, scored ? scores(values, classes, type === "softmax") : channels),
    element("p", {}, MEANINGS[type]),
  ];
}

/** `picture` is one that has an answer. @param {Model} model @param {Picture | undefined} picture */
export function drawLayers(model, picture) {
  $("layers").hidden = !picture || !model.has_layers;
  if (!picture || !model.has_layers) return;
  /** @type {(signal: AbortSignal) => Promise<{ layers: Layer[], filters: string | null }>} */
  const load = (signal) => json("layers", asking(model, picture, signal));
  const views = use(["layers", subject(model, picture)], load);
  const { layers = [], filters } = valueOf(views) ?? {};
  const place = Math.max(Math.min(state.layer, layers.length - 1), 0);
  $("stepper").inert = !layers.length;
  Object.assign(field("layer"), { max: Math.max(layers.length - 1, 0), value: place });
  panel("layer-view", views, () => step(layers, place, model.classes), [place]);
  $("first-filters").hidden = !filters;
  const alt = "The first convolution's kernels, in colour";
  fill("filters", [filters], () => [filters && element("img", { className: "pixels", src: filters, alt })]);
}

const move = (/** @type {number} */ by) => update({ layer: field("layer").valueAsNumber + by });
$("layer").oninput = () => move(0);
$("previous").onclick = () => move(-1);
$("next").onclick = () => move(1);

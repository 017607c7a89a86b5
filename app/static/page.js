// The page's state: the model, the threshold and the pictures.

import { showEvidence, showVerdict, verdict } from "./answer.js";
import { address, hasKey, latestOnly, request, useKey } from "./api.js";
import { $, element, showBlob } from "./dom.js";
import { showLayers } from "./layers.js";
import { onPictures } from "./intake.js";
import { showQuality, tradeOff } from "./quality.js";

const STOPS = [...Array.from({ length: 20 }, (_, step) => step / 20), 0.99];
const NAMED_CLASSES = 12;

let models = [];
let model, report, selected;
let stops = STOPS;
const pictures = [];

const threshold = () => stops[$("threshold").valueAsNumber];
const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

function complain(error) {
  $("key-form").hidden = error?.status !== 401;
  $("trouble").hidden = !error || (error.status === 401 && !hasKey());
  $("trouble").textContent = error?.message ?? "";
}

function curlCommand() {
  const query = {};
  if (model !== models[0]) query.model = model.name;
  if (threshold() !== model.threshold) query.threshold = threshold();
  const key = hasKey() ? ' -H "Authorization: Bearer $TENFOLD_API_KEY"' : "";
  const name = selected?.file.name ?? "photo.jpg";
  return `curl${key} --data-binary ${quoted(`@${name === "-" ? "./-" : name}`)} ${quoted(address("classify", query).href)}`;
}

function refresh() {
  if (!model) return;
  $("threshold-value").textContent = $("threshold").ariaValueText = threshold().toFixed(2);
  $("trade-off").textContent = tradeOff(report, threshold());
  $("curl").textContent = curlCommand();
  for (const picture of pictures) {
    picture.button.lastChild.textContent = verdict(picture, threshold());
    picture.button.ariaPressed = picture === selected;
  }
  $("result").hidden = !selected;
  if (selected) showVerdict(selected, threshold());
}

function select(picture) {
  selected = picture;
  refresh();
  if (!picture || !model) return;
  showEvidence(model, picture);
  showLayers(model, picture.prediction && picture.file);
}

const classifyWaiting = latestOnly(async (signal) => {
  for (const picture of model ? pictures.filter((each) => !each.prediction && !each.error) : []) {
    try {
      picture.prediction = await (await request("classify", { model: model.name }, picture.file, signal)).json();
    } catch (error) {
      if (signal.aborted) return;
      picture.error = error.message;
    }
    if (picture === selected) select(picture);
    else refresh();
  }
}, complain);

function add(files) {
  const added = files.map((file) => {
    const image = element("img", { alt: "", loading: "lazy" });
    const picture = { file, button: element("button", { title: file.name }, image, element("span", {})) };
    showBlob(image, file);
    picture.button.addEventListener("click", () => select(picture));
    return picture;
  });
  pictures.unshift(...added);
  $("pictures").prepend(...added.map((picture) => element("li", {}, picture.button)));
  select(added[0]);
  classifyWaiting();
}

const chooseModel = latestOnly(async (signal) => {
  const chosen = models[$("model").selectedIndex];
  const evaluation = request("metrics", { model: chosen.name }, null, signal).then((response) => response.json());
  const outcome = await evaluation.catch((error) => error);
  signal.throwIfAborted();
  [model, report] = [chosen, outcome];
  stops = [...new Set([...STOPS, model.threshold])].sort((a, b) => a - b);
  Object.assign($("threshold"), { max: stops.length - 1, value: stops.indexOf(model.threshold) });
  const more = model.classes.length - NAMED_CLASSES;
  $("classes").textContent = `It knows ${model.classes.slice(0, NAMED_CLASSES).join(", ")}${more > 0 ? ` and ${more} more` : ""}.`;
  for (const picture of pictures) picture.prediction = picture.error = undefined;
  select(selected);
  classifyWaiting();
  showQuality(model, report);
}, complain);

const start = latestOnly(async (signal) => {
  ({ models } = await (await request("models", {}, null, signal)).json());
  complain(null);
  $("model").replaceChildren(...models.map(({ name }) => new Option(name)));
  await chooseModel();
}, complain);

onPictures(add);
$("model").addEventListener("change", chooseModel);
$("threshold").addEventListener("input", refresh);
$("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  useKey($("key").value);
  start();
});
start();

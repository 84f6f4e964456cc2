// The image is searched once, at the slider's lowest confidence, and the rest is filtering.

import { Viewer } from "./viewer.js";

const BARS = 19;
const SCALE_BASES = {
  given: "as given",
  georeferencing: "from its georeferencing",
  camera: "from the camera's data",
  estimate: "estimated from the objects",
  guess: "assumed: enter it if you know it",
};

const element = (id) => document.getElementById(id);
const slider = element("threshold");
const downloads = [...element("downloads").children];
const viewer = new Viewer(element("canvas"));
const model = await (await fetch("model")).json();
const classes = new Map(model.classes.map((info) => [info.name, classRow(info)]));

let file = null;
let shown = null; // { file, gsd, result }: what the canvas holds
let threshold = null; // null while each class has the model's own
let pending = null;

function classRow(info) {
  const row = element("class-row").content.firstElementChild.cloneNode(true);
  const [checkbox, name, count] = row.firstElementChild.children;
  row.style.setProperty("--colour", info.colour);
  name.textContent = info.name;
  checkbox.checked = info.by_default;
  checkbox.addEventListener("change", update);
  element("classes").append(row);
  return { ...info, checkbox, count };
}

const ticked = () => [...classes.values()].filter((info) => info.checkbox.checked);

function predict(image, fields, names, signal) {
  const body = new FormData();
  body.append("image", image);
  for (const [name, value] of Object.entries(fields)) body.append(name, value ?? "");
  for (const name of names) body.append("classes", name);
  return fetch("predict", { method: "POST", body, signal }).then(
    async (response) => {
      if (!response.ok) throw new Error((await response.json()).error);
      return response;
    },
    () => Promise.reject(new Error("No answer came. Is geodet serve still running?")),
  );
}

// One job at a time: a new one replaces whichever is still waiting for its answer.
async function job(status, work) {
  pending?.abort();
  const { signal } = (pending = new AbortController());
  report(status, "");
  try {
    await work(signal);
    if (!signal.aborted) report("", "");
  } catch (error) {
    if (!signal.aborted) report("", error.message);
  }
}

function report(status, error) {
  element("status").textContent = status;
  element("error").textContent = error;
  document.body.classList.toggle("busy", Boolean(status));
}

function search(image) {
  if (!image) return;
  // A scale that was entered for one image is not that of the next.
  if (file && image !== file) element("gsd").value = "";
  file = image;
  const gsd = element("gsd").value;
  job(`Searching ${image.name}`, async (signal) => {
    if (image.size > model.limits.megabytes * 1e6) {
      const limit = `the limit of ${model.limits.megabytes} MB`;
      throw new Error(`${image.name} is past ${limit}. Use geodet detect.`);
    }
    const fields = { gsd_cm: gsd, threshold: slider.min, picture: true };
    const result = await (await predict(image, fields, classes.keys(), signal)).json();
    const picture = Object.assign(new Image(), { src: result.picture.url });
    await picture.decode();
    signal.throwIfAborted();
    shown = { file: image, gsd, result };
    describe(image, result);
    viewer.show(picture, result.picture.step, result.width, result.height);
    update();
  });
}

function describe(image, { width, height, gsd_cm, gsd_basis, georeferenced }) {
  element("welcome").hidden = true;
  element("canvas").hidden = element("zoom").hidden = false;
  element("name").textContent = image.name;
  const size = `${width.toLocaleString("en")} × ${height.toLocaleString("en")} px`;
  const scale = gsd_cm ? ` at ${gsd_cm} cm, ${SCALE_BASES[gsd_basis] ?? gsd_basis}` : "";
  element("facts").textContent = size + scale;
  element("placed").textContent = georeferenced
    ? "The boxes are placed on the map."
    : "This image is not georeferenced, so the boxes are in pixels.";
}

function update() {
  const own = new Set(ticked().map((info) => info.threshold));
  if (threshold === null && own.size) slider.value = Math.min(...own);
  const mixed = threshold === null && own.size > 1;
  element("level").textContent = mixed ? "each class's own" : slider.valueAsNumber.toFixed(2);
  if (!shown) return;

  const { detections, georeferenced } = shown.result;
  const wanted = (found) => classes.get(found.class).checkbox.checked;
  const sure = detections.filter(
    (found) => found.confidence >= (threshold ?? classes.get(found.class).threshold),
  );
  for (const { name, count } of classes.values()) {
    count.textContent = sure.filter((found) => found.class === name).length.toLocaleString("en");
  }
  viewer.setBoxes(
    sure.filter(wanted).map(({ class: name, confidence, bbox, corners }) => ({
      bbox,
      corners,
      colour: classes.get(name).colour,
      label: `${name} ${confidence.toFixed(2)}`,
    })),
  );
  drawHistogram(detections.filter(wanted));
  for (const button of downloads) {
    button.disabled = !own.size || (button.dataset.format === "geojson" && !georeferenced);
  }
}

function drawHistogram(detections) {
  const position = (confidence) => ((confidence - slider.min) / (1 - slider.min)) * BARS;
  const counts = Array(BARS).fill(0);
  for (const { confidence } of detections) {
    counts[Math.min(Math.max(Math.floor(position(confidence)), 0), BARS - 1)] += 1;
  }
  // The least sure boxes far outnumber the rest, and would flatten them.
  const full = Math.max(...counts.slice(3), 1);
  const bars = counts.map((count, index) => {
    const bar = document.createElement("i");
    bar.style.height = `${100 * Math.sqrt(Math.min(count / full, 1))}%`;
    bar.classList.toggle("kept", index + 0.5 >= position(slider.valueAsNumber));
    return bar;
  });
  element("histogram").replaceChildren(...bars);
}

// The service writes the file, so that it is the very one that geodet detect would write.
function download(format) {
  const { file: image, gsd } = shown;
  job("Preparing the download", async (signal) => {
    const names = ticked().map((info) => info.name);
    const response = await predict(image, { gsd_cm: gsd, threshold, format }, names, signal);
    const href = URL.createObjectURL(await response.blob());
    const name = `${image.name.replace(/\.[^.]*$/, "")}_detections.${format}`;
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}

slider.addEventListener("input", () => {
  threshold = slider.valueAsNumber;
  update();
});
element("gsd").addEventListener("change", () => search(file));
element("choose").addEventListener("click", () => element("file").click());
element("file").addEventListener("change", ({ target }) => {
  search(target.files[0]);
  target.value = "";
});
element("zoom-in").addEventListener("click", () => viewer.zoom(2));
element("zoom-out").addEventListener("click", () => viewer.zoom(0.5));
element("zoom-fit").addEventListener("click", () => viewer.fit());
for (const button of downloads) {
  button.addEventListener("click", () => download(button.dataset.format));
}
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", name === "dragover");
    if (name === "drop") search(event.dataTransfer.files[0]);
  });
}

const lowest = Math.min(slider.min, ...model.classes.map((info) => info.threshold));
slider.min = Math.max(Math.floor(lowest * 100) / 100, 0.01);
Object.assign(element("model"), { textContent: `model: ${model.name}`, title: model.description });
element("accepts").textContent =
  `GeoTIFF, JPEG, PNG or WebP, up to ${model.limits.megabytes} MB ` +
  `and ${model.limits.megapixels} megapixels`;
update();

// An image with boxes on a canvas, to zoom and drag. Coordinates are the source's pixels.

const MAX_ZOOM = 24;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

export class Viewer {
  #canvas;
  #scene = null;
  #boxes = [];
  #scale = 1;
  #left = 0;
  #top = 0;
  #fitted = true;
  #pointers = new Map();
  #hover = null;
  #frame = 0;

  constructor(canvas) {
    this.#canvas = canvas;
    new ResizeObserver(() => (this.#fitted ? this.fit() : this.#redraw())).observe(canvas);
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    canvas.addEventListener("dblclick", (event) => this.zoom(2, event.offsetX, event.offsetY));
    canvas.addEventListener("keydown", (event) => this.#key(event));
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    });
    canvas.addEventListener("lostpointercapture", (event) => this.#pointers.delete(event.pointerId));
    canvas.addEventListener("pointerleave", () => {
      this.#hover = null;
      this.#redraw();
    });
  }

  // `step` is how many source pixels one of the picture's spans, across and down.
  show(picture, step, width, height) {
    this.#scene = { picture, step, width, height };
    this.fit();
  }

  // Each box is { bbox, corners, colour, label }: its upright envelope, and its four [x, y].
  setBoxes(boxes) {
    this.#boxes = boxes;
    this.#redraw();
  }

  fit() {
    if (!this.#scene) return;
    this.#fitted = true;
    this.#scale = this.#fitScale();
    this.#left = (this.#canvas.clientWidth - this.#scene.width * this.#scale) / 2;
    this.#top = (this.#canvas.clientHeight - this.#scene.height * this.#scale) / 2;
    this.#redraw();
  }

  // The point x, y of the canvas stays where it is.
  zoom(factor, x = this.#canvas.clientWidth / 2, y = this.#canvas.clientHeight / 2) {
    const scale = Math.min(Math.max(this.#scale * factor, this.#fitScale() / 2), MAX_ZOOM);
    const growth = scale / this.#scale - 1;
    this.#scale = scale;
    this.#pan((this.#left - x) * growth, (this.#top - y) * growth);
  }

  #fitScale() {
    const { clientWidth, clientHeight } = this.#canvas;
    return Math.min(clientWidth / this.#scene.width, clientHeight / this.#scene.height, MAX_ZOOM);
  }

  #pan(across, down) {
    this.#fitted = false;
    this.#left += across;
    this.#top += down;
    this.#redraw();
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    this.zoom(2 ** (-pixels / 300), event.offsetX, event.offsetY);
  }

  #key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) this.#pan(...ARROWS[event.key].map((unit) => unit * 80));
    else if (event.key === "+" || event.key === "=") this.zoom(1.5);
    else if (event.key === "-") this.zoom(1 / 1.5);
    else return;
    event.preventDefault();
  }

  // One pointer drags, and two pinch.
  #move({ pointerId, offsetX: x, offsetY: y }) {
    this.#hover = [x, y];
    const last = this.#pointers.get(pointerId);
    if (!last) return this.#redraw();
    const other = [...this.#pointers].find(([id]) => id !== pointerId)?.[1];
    this.#pointers.set(pointerId, [x, y]);
    if (!other) return this.#pan(x - last[0], y - last[1]);
    const apart = ([px, py]) => Math.hypot(px - other[0], py - other[1]) || 1;
    this.zoom(apart([x, y]) / apart(last), ...other);
  }

  #redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.#scene) this.#draw();
    });
  }

  #draw() {
    const canvas = this.#canvas;
    const { picture, step } = this.#scene;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.imageSmoothingQuality = "high";
    const whole = [0, 0, picture.width * step[0], picture.height * step[1]];
    pen.drawImage(picture, ...this.#onCanvas(whole));

    const pointer = this.#hover?.map((value) => value * devicePixelRatio);
    let hovered = null;
    for (const box of this.#boxes) {
      const place = this.#onCanvas(box.bbox);
      const [x, y, width, height] = place;
      if (x > canvas.clientWidth || y > canvas.clientHeight) continue;
      if (x + width < 0 || y + height < 0) continue;
      const path = this.#path(box.corners);
      outline(pen, path, box.colour, Math.min(width, height) < 14 ? 1.2 : 2);
      const under = pointer && pen.isPointInPath(path, ...pointer);
      const area = width * height;
      if (under && !(hovered?.area < area)) hovered = { box, path, place, area };
    }
    if (hovered) highlight(pen, hovered.path, hovered.place, hovered.box);
  }

  #path(corners) {
    const path = new Path2D();
    for (const [x, y] of corners) {
      path.lineTo(this.#left + x * this.#scale, this.#top + y * this.#scale);
    }
    path.closePath();
    return path;
  }

  #onCanvas([left, top, right, bottom]) {
    const scale = this.#scale;
    const [x, y] = [this.#left + left * scale, this.#top + top * scale];
    return [x, y, (right - left) * scale, (bottom - top) * scale];
  }
}

function outline(pen, path, colour, width) {
  for (const [style, lineWidth] of [["#0008", width + 1.6], [colour, width]]) {
    Object.assign(pen, { strokeStyle: style, lineWidth });
    pen.stroke(path);
  }
}

function highlight(pen, path, place, { colour, label }) {
  outline(pen, path, colour, 3);
  const [x, y] = [Math.max(place[0] - 1.5, 0), Math.max(place[1] - 22, 0)];
  pen.font = "600 13px system-ui, sans-serif";
  pen.fillStyle = colour;
  pen.fillRect(x, y, pen.measureText(label).width + 12, 21);
  pen.fillStyle = "#14161a";
  pen.fillText(label, x + 6, y + 15);
}

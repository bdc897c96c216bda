// Zooming and panning. The canvas covers just the part of the stage where the image is.

const MOST_ZOOM = 40;
const ZOOM_STEP = 1.5;

const stage = {
  node: byId("stage"),
  canvas: byId("stage").firstElementChild,
  size: [1, 1], // of the image
  zoom: null, // CSS pixels for one of the image's, or null to show it whole
  center: [0, 0], // the place in the image that is in the middle of the stage
  pointers: new Map(), // those that are down, at their last places
  claims: () => false, // whether a pointer that goes down is for something else

  room: () => [stage.node.clientWidth, stage.node.clientHeight],
  whole: () => Math.min(...stage.room().map((side, axis) => side / stage.size[axis])),
  scale: () => stage.zoom ?? stage.whole(),

  start() {
    const { node } = stage;
    node.addEventListener("wheel", stage.wheel, { passive: false });
    node.ondblclick = (event) => stage.claims(event) || stage.zoomBy(event.shiftKey ? 0.5 : 2, event);
    node.addEventListener("pointerdown", (event) => {
      if (event.button > 1 || stage.claims(event)) return;
      node.setPointerCapture(event.pointerId);
      stage.pointers.set(event.pointerId, event);
    });
    node.addEventListener("pointermove", stage.drag);
    node.addEventListener("lostpointercapture", ({ pointerId }) => {
      stage.pointers.delete(pointerId);
      node.classList.remove("dragged");
    });
    byId("zoom-in").onclick = () => stage.zoomBy(ZOOM_STEP);
    byId("zoom-out").onclick = () => stage.zoomBy(1 / ZOOM_STEP);
    byId("zoom").onclick = () => stage.look(stage.zoom ? null : 1);
    new ResizeObserver(() => announce("looked")).observe(node);
  },

  /** The frames of a series stay at one place and zoom. */
  hold(row) {
    const size = [WIDTH[row], HEIGHT[row]];
    if (String(size) !== String(stage.size)) Object.assign(stage, { size, zoom: null });
  },

  look(zoom, center = stage.center) {
    Object.assign(stage, { zoom, center });
    stage.settle();
    announce("looked");
  },

  /** Keep the image on the stage. */
  settle() {
    const [room, scale] = [stage.room(), stage.scale()];
    stage.center = stage.size.map((side, axis) => {
      const half = Math.min(room[axis] / scale, side) / 2;
      return clamp(stage.center[axis], half, side - half);
    });
  },

  /** Where a pointer is in the image. */
  placeOf({ clientX, clientY }) {
    const { left, top, width, height } = stage.node.getBoundingClientRect();
    const offsets = [clientX - left - width / 2, clientY - top - height / 2];
    return offsets.map((offset, axis) => stage.center[axis] + offset / stage.scale());
  },

  /** What is under the pointer stays there. */
  zoomBy(factor, pointer) {
    const [before, whole] = [stage.scale(), stage.whole()];
    const after = clamp(before * factor, Math.min(whole, 1), Math.max(MOST_ZOOM, whole));
    const fixed = pointer ? stage.placeOf(pointer) : stage.center;
    const center = fixed.map((place, axis) => place + ((stage.center[axis] - place) * before) / after);
    stage.look(after === whole ? null : after, center);
  },

  panBy(...offsets) {
    stage.look(
      stage.zoom,
      offsets.map((offset, axis) => stage.center[axis] + offset / stage.scale()),
    );
  },

  /** A touchpad's pinch arrives as a wheel with Ctrl, in small steps. */
  wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    stage.zoomBy(2 ** (-clamp(pixels, -200, 200) / 240), event);
  },

  /** One pointer pans, and two pinch. */
  drag(event) {
    const last = stage.pointers.get(event.pointerId);
    if (!last) return;
    stage.pointers.set(event.pointerId, event);
    stage.node.classList.add("dragged");
    const other = [...stage.pointers.values()].find((each) => each !== event);
    if (!other) return stage.panBy(last.clientX - event.clientX, last.clientY - event.clientY);
    const span = ({ clientX, clientY }) => Math.hypot(clientX - other.clientX, clientY - other.clientY) || 1;
    stage.zoomBy(span(event) / span(last), other);
  },

  /** Size and place the canvas, which clears it. Gives the image's place at its corner, and its zoom. */
  frame() {
    stage.settle();
    const [room, scale] = [stage.room(), stage.scale()];
    const sides = stage.size.map((side, axis) => Math.max(2, Math.min(room[axis], Math.round(side * scale))));
    const [left, top] = sides.map((side, axis) => `${Math.floor((room[axis] - side) / 2)}px`);
    Object.assign(stage.canvas.style, { left, top, width: `${sides[0]}px`, height: `${sides[1]}px` });
    Object.assign(stage.canvas, { width: sides[0] * devicePixelRatio, height: sides[1] * devicePixelRatio });
    byId("zoom").textContent = `${rounded(scale < 0.1 ? 100 * scale : Math.round(100 * scale))}%`;
    const corner = sides.map((side, axis) => stage.center[axis] - side / scale / 2);
    return { left: corner[0], top: corner[1], zoom: scale * devicePixelRatio };
  },
};

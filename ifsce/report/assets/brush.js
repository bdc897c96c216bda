// The pointer as a brush. A stroke is drawn here at once, until the server's copy of it arrives.

const LEAST_RADIUS = 0.75; // pixels of the image; a thinner line would have gaps
const MOST_RADIUS = 500;

const brush = {
  tool: "brush",
  isHeld: false, // the space bar, which moves the image
  stroke: null, // that is being made
  unseen: [], // those that the sheets on the stage do not have yet

  isReady: () => teaching.isOn && brush.tool !== "hand" && !brush.isHeld,
  radius: () => clamp(byId("brush-size").valueAsNumber / 2 / stage.scale(), LEAST_RADIUS, MOST_RADIUS),

  start() {
    const { node } = stage;
    stage.claims = (event) => brush.isReady() && event.button === 0;
    for (const button of byId("brushes").children) button.onclick = () => brush.take(button.value);
    node.addEventListener("pointerdown", brush.begin);
    node.addEventListener("pointermove", brush.move);
    node.addEventListener("pointerleave", () => (byId("nib").hidden = true));
    node.addEventListener("lostpointercapture", brush.end);
    addEventListener("keyup", (event) => {
      if (event.key !== " " || !brush.isHeld) return;
      event.preventDefault(); // or it would press the button that has the focus
      brush.hold(false);
    });
    addEventListener("blur", () => brush.hold(false));
    brush.take("brush");
  },

  take(tool) {
    brush.tool = tool;
    for (const button of byId("brushes").children) button.setAttribute("aria-pressed", button.value === tool);
    brush.hold(brush.isHeld);
  },

  hold(isHeld) {
    brush.isHeld = isHeld;
    stage.node.classList.toggle("moving", teaching.isOn && !brush.isReady());
    byId("nib").hidden = true;
  },

  begin(event) {
    const { pictures } = viewer;
    if (!stage.claims(event) || brush.stroke || pictures?.row !== viewer.row) return;
    stage.node.setPointerCapture(event.pointerId);
    viewer.dialog.focus(); // which ends the typing of a name
    const label = brush.tool === "eraser" ? 0 : teaching.label;
    brush.stroke = { pointer: event.pointerId, row: viewer.row, label, radius: brush.radius(), points: [] };
    brush.move(event);
  },

  move(event) {
    const [{ stroke }, box] = [brush, stage.node.getBoundingClientRect()];
    const side = `${2 * brush.radius() * stage.scale()}px`;
    const place = { left: `${event.clientX - box.left}px`, top: `${event.clientY - box.top}px` };
    Object.assign(byId("nib").style, place, { width: side, height: side });
    byId("nib").hidden = !brush.isReady();
    if (stroke?.pointer !== event.pointerId) return;
    stroke.points.push(stage.placeOf(event));
    brush.trace({ ...stroke, points: stroke.points.slice(-2) });
  },

  end({ pointerId }) {
    const { stroke } = brush;
    if (stroke?.pointer !== pointerId) return;
    brush.stroke = null;
    brush.unseen.push(stroke);
    teaching.tiles.focus = stroke.points.at(-1);
    teaching.change("stroke", stroke).then(() => {
      stroke.version = teaching.tiles.version;
      viewer.repaint();
    });
  },

  trace({ label, radius, points }) {
    const [pen, { left, top, zoom }] = [stage.canvas.getContext("2d"), brush.view];
    const strokeStyle = label ? teaching.colorOf(label) : "#ffffff";
    Object.assign(pen, { strokeStyle, lineWidth: 2 * radius * zoom, lineCap: "round", lineJoin: "round" });
    pen.beginPath();
    // A line of no length would not be drawn.
    for (const [x, y] of [[points[0][0] + 0.01 / zoom, points[0][1]], ...points])
      pen.lineTo((x - left) * zoom, (y - top) * zoom);
    pen.stroke();
  },

  draw(view, withSaved) {
    brush.view = view;
    brush.unseen = brush.unseen.filter(
      ({ row, version }) => row === viewer.row && !teaching.tiles.has(version),
    );
    if (withSaved) view.strokes();
    for (const stroke of [...brush.unseen, brush.stroke].filter(Boolean)) brush.trace(stroke);
  },
};

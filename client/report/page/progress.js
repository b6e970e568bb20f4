// Best time against wall time, over a lane for each kind of failure. All the marks of one kind are
// one path, which keeps a large job quick.

const PLOT = {
  top: 12,
  height: 200,
  right: 14,
  laneHeight: 16,
  axisHeight: 22,
  letterWidth: 6.2
};

function wallTicks(end, most) {
  const steps =
    [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600];
  const step = steps.find((size) => end / size <= most) ?? Math.ceil(end / most / 3600) * 3600;
  return Array.from({length: Math.floor(end / step) + 1}, (_, i) => i * step);
}

function layOutProgress({rows, faults}, width) {
  const worked = rows.filter((row) => row.time !== null).sort((a, b) => a.at - b.at);
  const seen = logScale(worked.length ? worked.map((row) => row.time) : [1]);
  const margin = (seen.high / seen.low) ** 0.06;
  const scale = logScale([seen.low / margin, seen.high * margin]);
  const left = Math.max(60, ...faults.map((name) => name.length * PLOT.letterWidth + 12));
  const end = rows.reduce((last, row) => Math.max(last, row.at), 0.01) * 1.01;
  const base = PLOT.top + (worked.length ? PLOT.height : 0);
  const laneY = (outcome) => base + 14 + faults.indexOf(outcome) * PLOT.laneHeight;
  const timeY = (ms) => Math.round(base - scale.at(ms) * PLOT.height);
  return {
    worked,
    scale,
    left,
    end,
    laneY,
    timeY,
    right: width - PLOT.right,
    bottom: base + 8 + faults.length * PLOT.laneHeight,
    x: (seconds) => Math.round(left + (seconds / end) * (width - PLOT.right - left)),
    y: (row) => (row.time !== null ? timeY(row.time) : laneY(row.outcome)),
  };
}

function drawAxes({worked, scale, left, right, bottom, end, x, timeY}) {
  const label = (atX, atY, anchor, text) =>
    makeSvg("text", {x: atX, y: atY, "text-anchor": anchor}, text);
  return [
    (worked.length ? timeTicks(scale) : [])
      .map((ms) => [makeSvg("path", {class: "grid", d: `M${left} ${timeY(ms) + 0.5}H${right}`}),
             label(left - 8, timeY(ms) + 4, "end", formatTime(ms).replace(/\.0+ /, " ")),
  ]).flat(),
    wallTicks(end, Math.max(2, (right - left) / 80))
      .map((seconds) => label(x(seconds), bottom + 14, "middle", formatDuration(seconds))),
  ].flat();
}

function drawTimes({winner, defaultRow}, {worked, left, right, x, y}) {
  let best = Infinity, steps = "";
  for (const row of worked) {
    if (row.time >= best) continue;
    steps += steps ? `H${x(row.at)}V${y(row)}` : `M${x(row.at)} ${y(row)}`;
    best = row.time;
  }
  const dots = [...new Set(worked.map((row) => `M${x(row.at)} ${y(row)}h0`))].join("");
  const crowded = worked.length > 1500;
  const marks = [
    makeSvg("path",
      {class: "dots", d: dots, "stroke-width": crowded ? 2 : 5, opacity: crowded ? 0.3 : 0.45}),
    makeSvg("path", {class: "best", d: steps && `${steps}H${right}`}),
  ];
  if (defaultRow?.time)
    marks.push(makeSvg("path", {class: "default", d: `M${left} ${y(defaultRow) + 0.5}H${right}`}),
      makeSvg(
        "text", {class: "label", x: right, y: y(defaultRow) - 5, "text-anchor": "end"}, "default"));
  if (winner?.time)
    marks.push(makeSvg("circle", {
      cx: x(winner.at),
      cy: y(winner),
      r: 5.5,
      fill: "var(--accent)",
      stroke: "var(--card)",
      "stroke-width": 2,
    }));
  return marks;
}

// Where many configs share a column of pixels, a mark's height is the share with this outcome.
function drawLane({rows, tone}, {left, right, x, laneY}, outcome) {
  const at = laneY(outcome), columns = new Map();
  for (const row of rows) {
    const column = x(row.at) & ~1, [failed, tried] = columns.get(column) ?? [0, 0];
    columns.set(column, [failed + (row.outcome === outcome), tried + 1]);
  }
  const marks = [...columns].filter(([, [failed]]) => failed).map(([column,
    [failed, tried]]) => `M${column} ${at + 6}v${- Math.ceil(2 + (10 * failed) / tried)}`);
  return [
    makeSvg("text", {x: left - 8, y: at + 4, "text-anchor": "end"}, outcome),
    makeSvg("path", {class: "lane", d: `M${left} ${at}H${right}`}),
    makeSvg("path", {style: tone(outcome), "stroke-width": 2, d: marks.join("")}),
  ];
}

function tellNearest(model, layout, event) {
  const box = event.currentTarget.getBoundingClientRect();
  let nearest = null, reach = 12;
  for (const row of model.rows) {
    const distance = Math.hypot(
      box.left + layout.x(row.at) - event.clientX, box.top + layout.y(row) - event.clientY);
    if (distance < reach) [nearest, reach] = [row, distance];
  }
  showTip(event,
    nearest ? `${formatTime(nearest.time) || nearest.outcome}\n${model.describe(nearest)}` : "");
}

function showProgress(model) {
  const holder = byId("progress");
  const draw = () => {
    const width = holder.clientWidth;
    const layout = layOutProgress(model, width);
    holder.replaceChildren(makeSvg("svg", {
      width,
      height: layout.bottom + PLOT.axisHeight,
      role: "img",
      "aria-label": "Times and failures of the configs, against wall time",
      onpointermove: (event) => tellNearest(model, layout, event),
      onpointerleave: (event) => showTip(event, ""),
    },
      drawAxes(layout), drawTimes(model, layout),
      model.faults.map((name) => drawLane(model, layout, name))));
  };
  draw();
  new ResizeObserver(draw).observe(holder.parentElement);
}

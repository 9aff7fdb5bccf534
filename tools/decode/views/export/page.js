// Names come from binaries. They reach the page only through textContent and fillText.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const ROW = 18;
let query = "";

function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  element.className = className;
  return element;
}

function records(numbers, keys) {
  const list = [];
  for (let at = 0; at < numbers.length; at += keys.length) {
    list.push(Object.fromEntries(keys.map((key, i) => [key, numbers[at + i]])));
  }
  return list;
}

const count = (number) => Math.round(number).toLocaleString("en-US");
const percent = (part) => `${(100 * part / data.weight).toFixed(2)}%`;
const matches = (name) => name.toLowerCase().includes(query);
const label = (frame) => data.names[frame.name] + (frame.inferred ? " [inferred]" : "");
const cssColour = (name) => getComputedStyle(document.body).getPropertyValue(name);

function nanoseconds(time, digits = 3) {
  const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([s]) => time >= s) ?? [1, "ns"];
  return `${Number((time / size).toPrecision(digits))} ${unit}`;
}

const clockUnit = { unknown: "instructions", ticks: "ticks" }[data.time];
const duration = (time) => (clockUnit ? `${count(time)} ${clockUnit}` : nanoseconds(time));

// Drawing

function prepare(canvas, height) {
  canvas.style.height = `${height}px`;
  const width = canvas.clientWidth;
  // Browsers refuse a canvas much taller than this.
  const scale = Math.min(devicePixelRatio, 30000 / height);
  canvas.width = width * scale;
  canvas.height = height * scale;
  const context = canvas.getContext("2d");
  context.scale(scale, scale);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  return [context, width];
}

// A function has the same colour in both pictures.
function colour(frame) {
  const name = data.names[frame.name];
  if (query) return matches(name) ? "#e879f9" : "#d9dde4";
  if (frame.inferred || name.startsWith("[")) return "#c9cfd9";
  let hash = 0;
  for (const character of name) hash = Math.imul(hash ^ character.codePointAt(0), 0x9e3779b1) >>> 0;
  return `hsl(${8 + (hash >>> 8) % 44} 88% ${66 + (hash >>> 20) % 12}%)`;
}

function drawText(context, text, x, y, room) {
  let length = Math.min(text.length, Math.floor(room / 4));
  const shown = () => (length < text.length ? `${text.slice(0, length)}…` : text);
  while (length > 1 && context.measureText(shown()).width > room) length -= 1 + (length >> 4);
  if (length > 1 || length === text.length) context.fillText(shown(), x, y);
}

function drawFrame(context, frame, left, right, y) {
  const width = right - left;
  context.fillStyle = colour(frame);
  context.fillRect(left, y, width > 3 ? width - 1 : Math.max(width, 0.5), ROW - 1);
  context.fillStyle = "#1c2330";
  if (width > 24) drawText(context, label(frame), left + 4, y + ROW / 2, width - 8);
}

// `boxes` gives what was drawn last: each has left, right, top, bottom and a tip function.
function boxAt(boxes, event) {
  const [x, y] = [event.offsetX, event.offsetY];
  return boxes.findLast((b) => b.left <= x && x < b.right && b.top <= y && y < b.bottom);
}

function showTips(canvas, boxes) {
  const tip = byId("tip");
  canvas.addEventListener("mouseleave", () => (tip.hidden = true));
  canvas.addEventListener("mousemove", (event) => {
    const box = boxAt(boxes(), event);
    tip.hidden = !box;
    if (!box) return;
    tip.textContent = box.tip();
    tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
  });
}

function summary() {
  const list = byId("summary");
  const figure = (title, value, className) => {
    const item = add(list, "div");
    add(item, "dt", title);
    add(item, "dd", value, className);
  };
  document.title = `${data.input} – hwtrace`;
  byId("input").textContent = data.input;
  if (data.protocol) {
    figure(`${data.protocol} trace`, data.trace_size);
    figure("Instructions", count(data.instructions));
    figure("Calls", count(data.calls));
  }
  if (data.samples) figure("Samples", count(data.samples));
  figure("Functions", count(data.function_count));
  figure("Threads", count(data.threads.length));
  if (data.time !== "unknown") figure(`Time (${data.time})`, duration(data.span));
  if (data.protocol) figure("Gaps", count(data.gaps), data.gaps ? "bad" : "");
  for (const text of data.warnings) add(byId("warnings"), "li", text);
  for (const text of data.notes) add(byId("notes"), "li", text);
}

function flameGraph() {
  const MOST_LEVELS = 600;
  const canvas = byId("flame");
  const nodes = records(data.flame, ["depth", "name", "inferred", "total", "self", "calls"]);
  const root = { depth: -1, start: 0, total: data.weight, next: 0 };
  const path = [root];
  const unit = data.event ? `${data.event} events` : "instructions";
  let focus = root;
  let boxes = [];

  for (const node of nodes) {
    node.parent = path[node.depth];
    node.start = node.next = node.parent.next;
    node.parent.next += node.total;
    path[node.depth + 1] = node;
  }

  const tip = (node) => () =>
    `${label(node)}\ntotal ${count(node.total)} ${unit} (${percent(node.total)})\n` +
    `self ${count(node.self)} (${percent(node.self)})\n` +
    `${count(node.calls)} ${data.event ? "samples" : "calls"}`;

  function status() {
    let found = 0;
    let covered = 0; // a match inside a match counts once
    for (const node of query ? nodes : []) {
      if (node.start < covered || !matches(data.names[node.name])) continue;
      found += node.total;
      covered = node.start + node.total;
    }
    if (query) return `Matches and their callees: ${percent(found)}`;
    if (focus === root) return `Width is ${unit}. Click a function to zoom.`;
    return `${label(focus)}: ${count(focus.total)} ${unit} (${percent(focus.total)})`;
  }

  function draw() {
    const scale = canvas.clientWidth / focus.total;
    const first = Math.max(0, focus.depth - MOST_LEVELS / 2);
    boxes = [];
    for (const node of nodes) {
      const left = Math.max(0, (node.start - focus.start) * scale);
      const right = Math.min(focus.total, node.start + node.total - focus.start) * scale;
      const top = (node.depth - first) * ROW;
      if (right - left >= 0.5 && top >= 0 && top < MOST_LEVELS * ROW) {
        boxes.push({ left, right, top, bottom: top + ROW, node, tip: tip(node) });
      }
    }
    const [context] = prepare(canvas, boxes.reduce((most, b) => Math.max(most, b.bottom), ROW));
    for (const box of boxes) {
      context.globalAlpha = box.node.depth < focus.depth ? 0.55 : 1;
      drawFrame(context, box.node, box.left, box.right, box.top);
    }
    byId("flame-status").textContent = status();
    byId("flame-reset").disabled = focus === root;
  }

  function zoom(node) {
    focus = node;
    draw();
  }

  canvas.addEventListener("click", (event) => zoom(boxAt(boxes, event)?.node ?? focus));
  byId("flame-reset").addEventListener("click", () => zoom(root));
  showTips(canvas, () => boxes);
  return draw;
}

function timeline() {
  const [MARGIN, AXIS, MARKS, MOST_LEVELS] = [130, 20, 10, 64];
  const canvas = byId("timeline");
  const span = Math.max(data.span, 1);
  const lanes = data.threads.map((thread) => ({
    name: thread.name,
    calls: records(thread.calls, ["depth", "name", "inferred", "start", "duration"]),
    gaps: records(thread.gaps, ["time", "name"]),
    samples: records(thread.samples, ["time", "name"]),
  }));
  let [from, to] = [0, span];
  let boxes = [];
  let dragged = null; // where the drag began and where it is, in pixels

  const room = () => canvas.clientWidth - MARGIN;
  const timeAt = (x) => from + (Math.max(x, MARGIN) - MARGIN) * (to - from) / room();

  function drawAxis(context, place, height) {
    const rough = (to - from) / (room() / 110);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max(1, [1, 2, 5, 10].find((factor) => factor * power >= rough) * power);
    for (let time = Math.ceil(from / step) * step; time < to; time += step) {
      context.fillStyle = cssColour("--rule");
      context.fillRect(place(time), 0, 1, height);
      context.fillStyle = cssColour("--faint");
      context.fillText(clockUnit ? count(time) : nanoseconds(time, 12), place(time) + 4, AXIS / 2);
    }
  }

  function drawMarks(context, marks, kind, place, top, bottom) {
    context.fillStyle = cssColour(kind === "gap" ? "--gap" : "--accent");
    for (const mark of marks) {
      if (mark.time < from || mark.time > to) continue;
      const x = place(mark.time);
      const tip = () => `${kind}: ${data.names[mark.name]}\nat ${duration(mark.time)}`;
      context.fillRect(x - 0.75, top, 1.5, bottom - top);
      boxes.push({ left: x - 3, right: x + 3, top, bottom, tip });
    }
  }

  function drawLane(context, lane, place, top) {
    const bottom = top + lane.height - 4;
    context.fillStyle = cssColour("--rule");
    context.fillRect(0, top, canvas.clientWidth, 1);
    context.fillStyle = cssColour("--ink");
    drawText(context, lane.name, 0, top + MARKS + 4, MARGIN - 8);
    for (const call of lane.shown) {
      const left = place(Math.max(call.start, from));
      const right = place(Math.min(call.start + call.duration, to));
      const y = top + MARKS + call.depth * ROW;
      const tip = () => `${label(call)}\n${duration(call.duration)}, from ${duration(call.start)}`;
      drawFrame(context, call, left, right, y);
      boxes.push({ left, right: Math.max(right, left + 1), top: y, bottom: y + ROW, call, tip });
    }
    drawMarks(context, lane.samples, "sample", place, top + 2, lane.calls.length ? top + MARKS - 1 : bottom);
    drawMarks(context, lane.gaps, "gap", place, top + 2, lane.gaps.length > 200 ? top + MARKS - 1 : bottom);
  }

  function draw() {
    const scale = room() / (to - from);
    const place = (time) => MARGIN + (time - from) * scale;
    let height = AXIS;
    for (const lane of lanes) {
      lane.shown = lane.calls.filter((call) => call.start <= to &&
        call.start + call.duration >= from && call.depth < MOST_LEVELS);
      // Calls too thin to see do not make the lane taller.
      const levels = lane.shown.reduce(
        (most, call) => (call.duration * scale >= 4 ? Math.max(most, call.depth + 1) : most), 1);
      lane.shown = lane.shown.filter((call) => call.depth < levels);
      lane.height = MARKS + levels * ROW + 4;
      height += lane.height;
    }
    const [context] = prepare(canvas, height);
    boxes = [];
    drawAxis(context, place, height);
    lanes.reduce((top, lane) => (drawLane(context, lane, place, top), top + lane.height), AXIS);
    if (dragged) {
      context.fillStyle = "#2563c940";
      context.fillRect(dragged[0], 0, dragged[1] - dragged[0], height);
    }
    const whole = to - from >= span;
    byId("timeline-status").textContent = whole
      ? `${duration(span)}. Drag, or click a call, to zoom. Gaps are red, and samples blue.`
      : `${duration(to - from)}, from ${duration(from)}. Shift and the wheel move along.`;
    byId("timeline-reset").disabled = whole;
  }

  function zoom(start, end) {
    const length = Math.min(Math.max(end - start, 4), span);
    from = Math.min(Math.max(start, 0), span - length);
    to = from + length;
    draw();
  }

  canvas.addEventListener("mousedown", (event) => (dragged = [event.offsetX, event.offsetX]));
  canvas.addEventListener("mousemove", (event) => {
    if (!dragged) return;
    dragged = event.buttons ? [dragged[0], event.offsetX] : null;
    draw();
  });
  canvas.addEventListener("mouseup", (event) => {
    const ends = [dragged?.[0] ?? event.offsetX, event.offsetX].sort((a, b) => a - b);
    const call = boxAt(boxes, event)?.call;
    dragged = null;
    if (ends[1] - ends[0] > 4) zoom(timeAt(ends[0]), timeAt(ends[1]));
    else if (call) zoom(call.start, call.start + call.duration);
    else draw();
  });
  canvas.addEventListener("wheel", (event) => {
    const [pivot, factor] = [timeAt(event.offsetX), event.deltaY < 0 ? 0.8 : 1.25];
    const shift = (event.deltaX || event.deltaY) * (to - from) / room();
    if (event.ctrlKey) zoom(pivot - (pivot - from) * factor, pivot + (to - pivot) * factor);
    else if (event.shiftKey) zoom(from + shift, to + shift);
    else return;
    event.preventDefault();
  });
  byId("timeline-reset").addEventListener("click", () => zoom(0, span));
  showTips(canvas, () => boxes);
  return draw;
}

function functionTable() {
  const PAGE = 100;
  const table = byId("functions");
  const isText = (column) => column.kind === "text";
  const columns = [
    ...data.columns.filter(isText),
    ...data.columns.filter((column) => !isText(column) && column.kind !== "flag"),
  ];
  const formats = { count, time: nanoseconds, percent: (n) => `${n.toFixed(2)}%`, text: String };
  let [order, descending, limit] = ["self", true, PAGE];

  function compare(first, second) {
    const [a, b] = [first[order], second[order]];
    if (a === null || b === null) return (a === null) - (b === null);
    return (a < b ? -1 : Number(a > b)) * (descending ? -1 : 1);
  }

  function draw() {
    const rows = data.functions.filter((row) => matches(row.function)).sort(compare);
    table.tBodies[0].replaceChildren();
    for (const row of rows.slice(0, limit)) {
      const line = add(table.tBodies[0], "tr");
      for (const { key, kind } of columns) {
        const cell = add(line, "td", row[key] === null ? "–" : formats[kind](row[key]), kind);
        if (kind === "percent") cell.style.setProperty("--share", `${row[key] ?? 0}%`);
        if (kind === "text") cell.title = cell.textContent;
        if (key === "calls" && row.inferred) {
          cell.textContent = `≥ ${cell.textContent}`;
          cell.title = "It also ran where its call was not seen";
        }
      }
    }
    for (const column of columns) {
      column.heading.ariaSort = column.key !== order ? null : descending ? "descending" : "ascending";
    }
    byId("functions-status").textContent =
      `${count(Math.min(limit, rows.length))} of ${count(rows.length)}. Click a heading to sort.`;
    byId("more").disabled = rows.length <= limit;
  }

  const headings = add(table.tHead, "tr");
  for (const column of columns) {
    column.heading = add(headings, "th", "", column.kind);
    add(column.heading, "button", column.title).addEventListener("click", () => {
      descending = order === column.key ? !descending : !isText(column);
      order = column.key;
      draw();
    });
  }
  byId("more").addEventListener("click", () => {
    limit *= 4;
    draw();
  });
  return draw;
}

summary();
const parts = [flameGraph(), timeline(), functionTable()];
const drawAll = () => parts.forEach((draw) => draw());
byId("search").addEventListener("input", (event) => {
  query = event.target.value.trim().toLowerCase();
  drawAll();
});
addEventListener("resize", drawAll);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
drawAll();

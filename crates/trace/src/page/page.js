const { verdict, remarks, hops, events } = JSON.parse(document.getElementById("data").textContent);
const STATUS_TONES = { active: "allowed", "needs approval": "held", expired: "" };
const byId = (id) => document.getElementById(id);

/** An element. Strings among its children become text nodes, never markup. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child != null));
  return made;
}

const chip = (text, className) => element("span", `chip ${className}`, text);
const row = (...cells) => element("tr", "", ...cells);
const cell = (...children) => element("td", "", ...children);
const muted = (text) => element("span", "muted", text);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const money = (micros) => (micros / 1e6).toFixed(6).replace(/0{1,4}$/, "");

function drawHeader() {
  const kind = verdict ? "replay" : "trace";
  document.title = `Subgrant ${kind}`;
  byId("kind").textContent = kind;
  byId("remarks").textContent = remarks.join(" ");
  if (!verdict) return;
  const banner = byId("verdict");
  banner.hidden = false;
  banner.className = verdict.passed ? "pass" : "fail";
  banner.append(
    element("strong", "", `${verdict.passed ? "Pass" : "Fail"}: ${verdict.title}`),
    element("p", "", verdict.message),
    element("p", "muted", verdict.counts),
  );
}

function grantTable(hop) {
  const heading = (text) => element("th", "", text);
  const granted = hop.scopes.map(({ name, used }) => chip(name, used ? "" : "unused"));
  const unused = hop.scopes.filter(({ used }) => !used).length;
  const used = hop.scopes_used.map((name) => chip(name, ""));
  return element(
    "table",
    "grant",
    row(cell(), heading("Granted"), heading("Used, here and below")),
    row(
      heading("scope"),
      cell(...granted, unused ? element("span", "warning", `${unused} never used`) : null),
      cell(...(used.length ? used : [muted("none")])),
    ),
    ...hop.limits.map(({ dimension, granted, used }) =>
      row(heading(dimension), cell(granted ?? muted("no limit")), cell(used ?? "")),
    ),
  );
}

/** Draws the hops, which come parents first, and gives the parts that playing changes. */
function drawTree() {
  const drawn = new Map();
  for (const hop of hops) {
    // This is the hop's last status, so the style sheet hides it until all events have played.
    const status = chip(hop.status, `status ${STATUS_TONES[hop.status] ?? "denied"}`);
    const counts = element("span", "counts");
    const children = element("ul");
    const name = element("b", "agent", hop.agent);
    const purpose = hop.purpose == null ? null : element("span", "purpose", hop.purpose);
    const summary = element("summary", "", name, status, counts, purpose);
    const card = element("details", "hop", summary, grantTable(hop), element("p", "id", hop.id));
    card.open = hops.length <= 8;
    const item = element("li", "", card, children);
    if (hop.parent) {
      drawn.get(hop.parent).children.append(item);
    } else {
      const title = element("h3", "", `Run ${hop.id.slice(0, 8)} for ${hop.subject}`);
      byId("tree").append(title, element("ul", "", item));
    }
    drawn.set(hop.id, { hop, card, counts, children, sums: { ...hop.counts } });
  }
  return drawn;
}

function drawEvent(event, index) {
  const agent = cards.get(event.hop)?.hop.agent ?? muted("unverified");
  const time = new Date(times[index]).toISOString();
  const note = event.note && chip(event.note, "unused");
  const detail = event.detail ? muted(` ${event.detail}`) : null;
  const reason = event.outcome === "held" ? "for approval" : event.reason;
  const line = row(
    element("td", "time", spansDays ? time.slice(0, 19).replace("T", " ") : time.slice(11, 19)),
    element("td", "caller", agent),
    element("td", "action", element("code", "", event.action), note, detail),
    element("td", "decision", chip(event.outcome, event.outcome), reason && muted(reason)),
    element("td", event.counts.micros ? "number" : "number muted", event.cost),
  );
  line.addEventListener("click", () => pauseAt(index + 1));
  return line;
}

function showCounts({ sums, counts }) {
  const parts = [plural(sums.steps, "step")];
  if (sums.micros) parts.push(`spent ${money(sums.micros)}`);
  if (sums.denied) parts.push(`${sums.denied} denied`);
  if (sums.held) parts.push(`${sums.held} held`);
  counts.textContent = parts.join(" · ");
}

const times = events.map((event) => Date.parse(event.time));
const [first, last] = [times[0] ?? 0, times.at(-1) ?? 0];
const spansDays = Math.floor(first / 864e5) !== Math.floor(last / 864e5);
/** The slider starts a little before the first event, when nothing has happened yet. */
const start = first - Math.max(1000, Math.round((last - first) / 20));
const cards = drawTree();
const lines = events.map(drawEvent);

let played = events.length;
let clock = last;
let timer = null;

/** Adds an event to its hop's counts, or takes it back. */
function apply(index, sign) {
  lines[index].classList.toggle("future", sign < 0);
  const card = cards.get(events[index].hop);
  if (!card) return;
  for (const [name, amount] of Object.entries(events[index].counts)) card.sums[name] += sign * amount;
  showCounts(card);
}

function highlight(on) {
  lines[played - 1]?.classList.toggle("current", on);
  cards.get(events[played - 1]?.hop)?.card.classList.toggle("current", on);
}

/** Shows the run as it was at `time`, after `count` events. */
function seek(count, time) {
  const moved = count !== played;
  highlight(false);
  while (played < count) apply(played++, 1);
  while (played > count) apply(--played, -1);
  highlight(true);
  clock = time;
  const ended = played === events.length;
  if (ended) pause();
  document.body.classList.toggle("ended", ended);
  byId("next").disabled = ended;
  byId("time").value = time - start;
  const when = new Date(time).toISOString().slice(0, 19).replace("T", " ");
  byId("clock").textContent = events.length ? `${when} · ${played}/${events.length}` : "no events";
  if (moved) follow(lines[Math.max(played - 1, 0)]);
}

function follow(line) {
  const scroller = byId("scroller");
  scroller.scrollTop = line.offsetTop - scroller.clientHeight / 2;
}

function seekTime(time) {
  seek(times.findLastIndex((at) => at <= time) + 1, Math.min(time, last));
}

function pauseAt(count) {
  pause();
  seek(count, times[count - 1] ?? start);
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").disabled = events.length === 0;
  byId("pause").disabled = true;
}

function play() {
  if (played === events.length) pauseAt(0);
  let before = performance.now();
  timer = setInterval(() => {
    const now = performance.now();
    seekTime(clock + (now - before) * byId("speed").value);
    before = now;
  }, 40);
  byId("play").disabled = true;
  byId("pause").disabled = false;
}

drawHeader();
for (const line of lines) byId("events").tBodies[0].append(line);
cards.forEach(showCounts);
const speeds = [...byId("speed").options].map((option) => option.value);
byId("speed").value = speeds.find((speed) => (last - start) / speed <= 20000) ?? speeds.at(-1);
byId("time").max = last - start;
byId("time").addEventListener("input", ({ target }) => seekTime(start + target.valueAsNumber));
byId("play").addEventListener("click", play);
byId("pause").addEventListener("click", pause);
byId("next").addEventListener("click", () => pauseAt(played + 1));
byId("restart").addEventListener("click", () => pauseAt(0));
seek(played, last);

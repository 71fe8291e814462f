// The switch, the filter and the view of two methods. They show what Python computed, and test nothing.
const byId = (id) => document.getElementById(id);
const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const boxes = all("#filter [type=checkbox]");
const twins = boxes.filter((box) => !box.defaultChecked);
const metric = byId("metric");
const switches = all("[data-views]").map((box) => ({ box, first: box.innerHTML, showing: metric.value }));
const on = (tags) => tags.every((tag) => boxes[tag].checked);

// The inverse of _deflated in render/document.py.
function inflated(text) {
  const deflated = new Response(Uint8Array.from(atob(text), (character) => character.charCodeAt(0)));
  return new Response(deflated.body.pipeThrough(new DecompressionStream("deflate"))).json();
}

async function refresh() {
  document.body.ariaBusy = "true";
  for (const each of switches.filter(({ showing }) => showing !== metric.value)) {
    const later = await (each.later ??= inflated(each.box.dataset.views));
    each.box.innerHTML = metric.selectedIndex ? (later[metric.value] ?? "") : each.first;
    each.showing = metric.value;
  }
  const shown = boxes.filter((box) => box.checked).length;
  byId("count").textContent = shown < boxes.length ? `(${shown} of ${boxes.length})` : "";
  if (twins.length) byId("twins").checked = twins.every((box) => box.checked);
  for (const each of all("[data-tags]")) each.hidden = !on(each.dataset.tags.split(" "));
  const changed = metric.selectedIndex > 0 || boxes.some((box) => box.checked !== box.defaultChecked);
  for (const each of all("[data-fixed]")) each.hidden = changed;
  for (const each of all("[data-whole]")) each.hidden = !!each.closest("figure").querySelector("tr[hidden]");
  for (const each of all("figure:has([data-tags])")) each.hidden = !each.querySelector(":is(tbody tr, [data-tags]):not([hidden])");
  for (const each of all(".findings")) each.hidden = !each.querySelector(":is(p, li):not([hidden])");
  for (const section of all("section")) {
    section.hidden = all("p, li, figure, pre", section).every((each) => each.closest("[hidden]:not(section)"));
    document.querySelector(`nav [href="#${section.id}"]`).hidden = section.hidden;
  }
  await compare();
  document.body.ariaBusy = "false";
}

// The address keeps the choice, as ?metric=regret&hide=cox&show=cox_tuned.
function choose(keep = (box) => box.checked) {
  const query = new URLSearchParams(metric.selectedIndex ? { metric: metric.value } : {});
  for (const box of boxes) {
    box.checked = keep(box);
    if (box.checked !== box.defaultChecked) query.append(box.checked ? "show" : "hide", box.value);
  }
  refresh();
  history.replaceState(null, "", `${location.href.split(/[?#]/)[0]}${query.size ? "?" : ""}${query}${location.hash}`);
}

async function download(button) {
  const { name, lines } = button.parentNode.dataset;
  const kept = (await inflated(lines))[button.value].filter(([tags]) => on(tags));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(kept.map(([, line]) => line)));
  link.download = `${name}.${button.value}`;
  link.click();
}

function number(value, decimals) {
  if (!Number.isFinite(value)) return "n/a";
  if (value === 0) return "0";
  if (decimals && value < 10) return value.toFixed(decimals);
  if (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e9) return value.toExponential(2);
  return Math.abs(value) >= 100 ? Math.round(value).toLocaleString("en") : value.toPrecision(3);
}

function element(parent, tag, text, style = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  child.style = style;
  return child;
}

let pairs;
async function compare() {
  const box = byId("comparison");
  if (!box) return;
  const data = await (pairs ??= inflated(box.dataset.pairs));
  const view = data.metrics[metric.value];
  const picks = [byId("first"), byId("second")];
  for (const [place, pick] of picks.entries()) {
    for (const option of pick.options) option.hidden = boxes[option.value]?.checked === false;
    const offered = all("option:not([hidden])", pick);
    if (pick.selectedOptions[0].hidden) pick.value = (offered.find(({ value }) => value !== picks[1 - place].value) ?? offered[0]).value;
  }
  const names = picks.map((pick) => pick.selectedOptions[0].textContent);
  const [one, two] = picks.map((pick) => Number(pick.value));
  const lacking = [one, two].findIndex((row) => view.means[row].every((mean) => mean === null));
  const table = box.querySelector("table");
  const body = table.tBodies[0];
  body.replaceChildren();
  box.querySelector("figure").hidden = one === two || lacking >= 0;
  if (one === two || lacking >= 0) {
    byId("outcome").textContent = one === two ? "Choose two different methods." : `${view.title} does not apply to “${names[lacking]}”.`;
    return;
  }

  // Each pair is stored once, with its earlier row first. The first line is the whole study.
  const [early, late] = one < two ? [one, two] : [two, one];
  const pair = early * data.methods.length - (early * (early + 1)) / 2 + late - early - 1;
  const shown = (value) => (view.ratios ? number(Math.exp(value) < 2e-12 ? 0 : Math.exp(value), 3) : number(value));
  const lines = view.lines.map((name, line) => {
    const [first, second] = [one, two].map((row) => view.means[row][line] ?? NaN);
    return { name, first, second, gap: first - second, margin: view.margins[pair][line], scale: view.scales[line] ?? NaN };
  });
  const spans = lines.map(({ gap, margin, scale }) => (Math.abs(gap) + Math.min(margin || 0, Math.abs(gap) * 2)) / scale);
  const extent = Math.max(1e-12, ...spans.filter(Number.isFinite));
  for (const [line, { name, first, second, gap, margin, scale }] of lines.entries()) {
    const row = body.insertRow();
    row.style.fontWeight = line ? "" : "600";
    element(row, "td", name).className = "text key";
    const cell = element(row, "td", `${shown(gap)} `);
    if (margin > 0) element(cell, "small", `(${shown(gap - margin)} to ${shown(gap + margin)})`);
    const bar = element(row, "td", "");
    bar.className = "bar";
    const place = (value) => 50 + 47 * Math.max(-1, Math.min(1, value / scale / extent));
    if (margin > 0) element(bar, "span", "", `left:${place(gap - margin)}%;right:${100 - place(gap + margin)}%`);
    if (Number.isFinite(gap / scale)) element(bar, "b", "", `left:${place(gap)}%`);
    for (const value of [first, second]) element(row, "td", shown(value));
  }
  for (const [column, heading] of [...table.tHead.rows[0].cells].entries()) {
    heading.removeAttribute("aria-sort");
    heading.firstChild.textContent = [...view.headings, ...names][column];
  }
  byId("comparison-title").textContent = `${view.title}: ${names[0]} against ${names[1]}`;
  byId("comparison-note").textContent = view.note;
  const flipped = one < two ? 1 : -1;
  const [sign, p] = view.tests[pair];
  const test = p === null ? "is not tested against" : view.verbs[1 + flipped * sign];
  const corrected = p === null ? "" : ` (corrected p = ${p.toFixed(3)})`;
  const gaps = lines.slice(1).map(({ gap }) => view.sign * gap).filter(Number.isFinite);
  const counts = [-1, 0, 1].map((side) => gaps.filter((gap) => Math.sign(gap) === side).length);
  const parts = view.sides.flatMap((side, place) => (counts[place] ? [`${side} in ${counts[place]}`] : []));
  const tally = gaps.length > 1 ? ` Of ${gaps.length} ${view.unit}s, it is ${parts.join(", ")}.` : "";
  byId("outcome").textContent = `“${names[0]}” ${test} “${names[1]}”${corrected}.${tally}`;
}

document.querySelector(".controls").addEventListener("submit", (event) => event.preventDefault());
metric.addEventListener("change", () => choose());
byId("twins")?.addEventListener("change", ({ target: { checked } }) => choose((box) => (twins.includes(box) ? checked : box.checked)));
byId("filter").addEventListener("change", () => choose());
byId("filter").addEventListener("click", ({ target }) => target.matches("button") && choose(() => target.value === "all"));
byId("search").addEventListener("input", ({ target }) =>
  choose((box) => box.parentNode.textContent.toLowerCase().includes(target.value.trim().toLowerCase())),
);
document.addEventListener("click", ({ target }) => {
  if (!target.closest("#filter")) byId("filter").open = false;
  if (target.matches("[data-lines] button")) download(target);
});
byId("comparison")?.addEventListener("change", refresh);

const asked = new URLSearchParams(location.search);
if ([...metric.options].some(({ value }) => value === asked.get("metric"))) metric.value = asked.get("metric");
for (const box of boxes) box.checked = box.defaultChecked !== asked.getAll(box.defaultChecked ? "hide" : "show").includes(box.value);
refresh();

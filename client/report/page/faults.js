// The groups and rules of `isotune explain`, and a map of the chosen group over two parameters.

const MOST_MAP_COLUMNS = 10, MOST_MAP_ROWS = 12;

function membershipTest(groups, group) {
  if (group.outcome !== "compile_error") return (row) => row.outcome === group.outcome;
  const named = new Set(
    groups.filter((g) => g.outcome === group.outcome && !g.messages).map((g) => g.detail ?? ""));
  return (row) => row.outcome === group.outcome &&
    (group.messages ? !named.has(row.detail ?? "") : (row.detail ?? "") === (group.detail ?? ""));
}

// The rule's own parameters, then those along which the group is spread most unevenly.
function rankAxes({varied, rows}, group, isMember) {
  const named = new Set(group.rule?.replace(/'[^']*'/g, "").match(/\w+/g));
  const weigh = (parameter) => {
    const bins = binValues(parameter, MOST_MAP_COLUMNS);
    const tallies = bins.labels.map(() => ({tried: 0, failed: 0}));
    for (const row of rows) {
      tallies[bins.of(row)].tried++;
      tallies[bins.of(row)].failed += isMember(row);
    }
    const unevenness =
      tallies.reduce((sum, {tried, failed}) => sum + failed ** 2 / (tried || 1), 0);
    return unevenness + (named.has(parameter.name) ? rows.length : 0);
  };
  return varied.map((parameter) => [weigh(parameter), parameter])
    .sort((a, b) => b[0] - a[0])
    .map((pair) => pair[1]);
}

function makeCell({tried, failed}) {
  if (!tried) return make("td", {class: "untried", title: "not tried"});
  const share = failed / tried;
  const look = share > 0.65 ? "strong" : failed ? null : "clear";
  // The shades in which neither colour of text is legible are left out.
  const shade = share > 0.65 ? 55 + 45 * share : failed ? 12 + 60 * share : 0;
  return make("td",
    {class: look, style: `--share: ${shade}%`, title: `${failed} of ${tried} are in this group`},
    tried < 1000 ? `${failed}/${tried}` : `${Math.round(100 * share)}%`);
}

function makeMap({rows, tone}, outcome, isMember, axes) {
  const across = binValues(axes[0], MOST_MAP_COLUMNS), down = binValues(axes[1], MOST_MAP_ROWS);
  const cells = down.labels.map(() => across.labels.map(() => ({tried: 0, failed: 0})));
  for (const row of rows) {
    const cell = cells[down.of(row)][across.of(row)];
    cell.tried++;
    cell.failed += isMember(row);
  }
  const height = `height: ${Math.min(52, Math.max(26, 190 / cells.length))}px`;
  return make("table", {class: "map", style: tone(outcome)},
    make("tr", {}, make("th", {
      style: `width: ${Math.min(18, 3 + Math.max(...down.labels.map((label) => label.length)))}ch`
    }),
      across.labels.map((label) => make("th", {scope: "col"}, label))),
    cells.map((line, i) => make("tr", {style: height}, make("th", {scope: "row"}, down.labels[i]),
                line.map(makeCell))));
}

function showMap(model, group) {
  const isMember = membershipTest(model.explanation.groups, group);
  const axes = rankAxes(model, group, isMember).slice(0, 2);
  const holder = make("div");
  const draw = () => holder.replaceChildren(makeMap(model, group.outcome, isMember, axes));
  const choosers = axes.map((axis, i) => {
    const onchange = (event) => {
      axes[i] = model.varied[event.target.selectedIndex];
      draw();
    };
    const options =
      model.varied.map((p) => make("option", {selected: p === axis ? "" : null}, p.name));
    return make(
      "label", {}, make("small", {}, i ? "down " : "across "), make("select", {onchange}, options));
  });
  byId("map").replaceChildren(
    make("div", {class: "controls"}, choosers, make("small", {}, "in this group / tried")), holder);
  draw();
}

function describeGroup(group) {
  const count = formatCount(group.count), others = formatCount(group.others);
  if (!group.rule)
    return [` ${count}, ${
      group.others ? `which no simple rule tells from ${others} others` : "all that were tried"}`];
  return [
    ` ${formatCount(group.matched)} of ${count} with `,
    make("code", {class: "rule"}, group.rule),
    `; ${formatCount(group.others_matched)} of ${others} others${
      group.excludes_winner ? ", the winner among them" : ""}`,
    make("small", {}, "constraint ", make("code", {}, JSON.stringify(group.constraint))),
  ];
}

function showFaults(model) {
  const {groups} = model.explanation;
  const choose = (index) => {
    cards.forEach((card, i) => {
      card.classList.toggle("chosen", i === index);
      card.firstChild.setAttribute("aria-pressed", i === index);
    });
    showMap(model, groups[index]);
  };
  const cards =
    groups.map((group, index) => make("div",
                 {class: "group", style: model.tone(group.outcome), onclick: () => choose(index)},
                 make("button", {type: "button"}, model.badge(group.outcome)), describeGroup(group),
                 group.outcome === "compile_error" ?
                   make("small", {},
                     group.messages ? `${group.messages} rare messages` : (group.detail ?? "")) :
                                      null));
  byId("faults").hidden = !groups.length;
  byId("groups").append(...cards);
  if (groups.length) choose(0);
}

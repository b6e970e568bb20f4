// For each value of each parameter: the best and the median time, and how often it failed.

const MOST_EFFECT_VALUES = 16;

function measureEffect({winner}, rowsByTime, parameter) {
  const bins = binValues(parameter, MOST_EFFECT_VALUES);
  const values = bins.labels.map((label) => ({label, times: [], tried: 0}));
  for (const row of rowsByTime) {
    const value = values[bins.of(row)];
    value.tried++;
    if (row.time !== null) value.times.push(row.time);
  }
  if (winner) values[bins.of(winner)].won = true;
  for (const value of values)
    [value.best, value.median] = [value.times[0], value.times[value.times.length >> 1]];
  const bests = values.map((value) => value.best).filter((ms) => ms > 0);
  return {parameter, values, ratio: bests.length > 1 ? Math.max(...bests) / Math.min(...bests) : 0};
}

function makeValue({label, times, tried, best, median, won}, scale) {
  const percent = (ms) => scale.at(ms) * 96;
  const failed = tried - times.length;
  const share = Math.min(Math.max(Math.round((100 * failed) / tried), 1), times.length ? 99 : 100);
  const title =
    `${tried} tried, ${failed} failed${times.length ? `; median ${formatTime(median)}` : ""}`;
  return [
    make("span", {class: won ? "won" : null}, label),
    make("div", {class: "track", title},
      times.length ?
        make(
          "i", {style: `left: ${percent(best)}%; width: ${percent(median) - percent(best) + 2}%`}) :
        null),
    make("span", {class: won ? "won" : null}, formatTime(best)),
    make("span", {class: times.length ? "soft" : "failed"}, failed ? `${share}% fail` : ""),
  ];
}

function showEffects(model) {
  const rowsByTime = [...model.rows].sort((a, b) => (a.time ?? 0) - (b.time ?? 0));
  const effects = model.varied.map((parameter) => measureEffect(model, rowsByTime, parameter));
  const scale =
    logScale(effects.flatMap((effect) => effect.values.flatMap(
                               ({times, best, median}) => (times.length ? [best, median] : []))));
  const inert = new Set(model.explanation.inert.map((entry) => entry.name));
  effects.sort((a, b) => b.ratio - a.ratio);
  byId("effects").parentElement.hidden = !effects.length;
  byId("effects").append(...effects.map(({parameter, values, ratio}) => {
    const note = inert.has(parameter.name) ? "never changed the binary or the launch" :
      ratio                                ? `best times differ ${ratio.toFixed(2)}×` :
                                             "";
    return make("div", {class: "effect"}, make("h3", {}, parameter.name, make("small", {}, note)),
      make("div", {class: "values"}, values.map((value) => makeValue(value, scale))));
  }));
}

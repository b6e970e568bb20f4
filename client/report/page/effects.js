// How much each parameter matters; for each value, the best and median time and how often it failed.

const MOST_EFFECT_VALUES = 16;
const LEAST_SHARE_SHOWN = 0.01;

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

function describeRanking({results, predicted, parameters}) {
  if (predicted === undefined) return `Too few configs work (${results}) to rank the parameters.`;
  const fit = `${Math.round(100 * predicted)}% of the variance in speed`;
  return parameters.length ?
    `What matters, by a model of ${results} results that predicts ${fit}:` :
    `The parameters are not ranked: a model of ${results} results predicts only ${fit}.`;
}

function showRanking(importance) {
  byId("ranking-note").textContent = describeRanking(importance);
  const shown = importance.parameters.filter(({share}) => share >= LEAST_SHARE_SHOWN);
  byId("ranking").append(...shown.flatMap(({name, share}) => {
    const percent = `${Math.round(100 * share)}%`;
    const bar = make("div", {}, make("i", {style: `width: ${percent}`}));
    return [make("span", {}, name), bar, make("span", {}, percent)];
  }));
}

function showEffects(model) {
  const rowsByTime = [...model.rows].sort((a, b) => (a.time ?? 0) - (b.time ?? 0));
  const effects = model.varied.map((parameter) => measureEffect(model, rowsByTime, parameter));
  const scale =
    logScale(effects.flatMap((effect) => effect.values.flatMap(
                               ({times, best, median}) => (times.length ? [best, median] : []))));
  const inert = new Set(model.explanation.inert.map((entry) => entry.name));
  const shares = new Map(model.importance?.parameters.map(({name, share}) => [name, share]));
  const shareOf = ({parameter}) => shares.get(parameter.name) ?? 0;
  effects.sort((a, b) => shareOf(b) - shareOf(a) || b.ratio - a.ratio);
  if (model.importance) showRanking(model.importance);
  byId("effects").parentElement.hidden = !effects.length;
  byId("effects").append(...effects.map(({parameter, values, ratio}) => {
    const note = inert.has(parameter.name) ? "never changed the binary or the launch" :
      ratio                                ? `best times differ ${ratio.toFixed(2)}×` :
                                             "";
    return make("div", {class: "effect"}, make("h3", {}, parameter.name, make("small", {}, note)),
      make("div", {class: "values"}, values.map((value) => makeValue(value, scale))));
  }));
}

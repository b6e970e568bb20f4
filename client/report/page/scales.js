// Scales and their ticks.

// Maps times to 0..1 by their logarithm.
function logScale(times) {
  const low = Math.max(times.reduce((a, b) => Math.min(a, b), Infinity), 1e-9);
  const high = Math.max(times.reduce((a, b) => Math.max(a, b), 0), low * 1.1);
  return {low, high, at: (ms) => Math.log(Math.max(ms, low) / low) / Math.log(high / low)};
}

function timeTicks({low, high}) {
  const ticks = [];
  if (high / low < 4) {
    const step = [1, 2, 5,
      10].map((n) => n * 10 **
             Math.floor(Math.log10((high - low) /
               5))).find((size) => (high - low) / size <= 6);
    for (let ms = Math.ceil(low / step) * step; ms <= high; ms += step) ticks.push(ms);
    return ticks;
  }
  const leads = high / low < 300 ? [1, 2, 5] : [1];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++)
    ticks.push(...leads.map((lead) => lead * 10 ** power));
  return ticks.filter((ms) => ms >= low && ms <= high);
}

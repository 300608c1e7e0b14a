// Charts the recent rates and lag. Each has its own scale, since a firehose dwarfs what is matched from it.

import { h } from "../dom.js";
import { clock, duration, pace } from "../format.js";
import { draw } from "../live.js";

const charts = [
  { title: "Read from upstream", format: pace, leastScale: 1, series: [["framesPerSec", "frames"]] },
  { title: "Events", countsEveryone: true, format: pace, leastScale: 1, series: [["deliveredPerSec", "delivered"], ["matchedPerSec", "matched"]] },
  { title: "Lag", format: duration, leastScale: 10, series: [["lagMs", "behind"]] },
];

let picked; // the time of the sample being pointed at, in all charts at once

export function chartsView({ history, rates }, forGuest) {
  return h("div.charts", charts.filter((chart) => !(forGuest && chart.countsEveryone)).map((chart) => chartView(chart, history, currentRates(history, rates))));
}

const samplesInAMinute = 12;

// Most samples of a slow stream are 0, so its rate is that of the last minute.
function currentRates(history, latest) {
  const recent = history.slice(-samplesInAMinute);
  const rates = { ...latest };
  for (const key of ["framesPerSec", "matchedPerSec", "deliveredPerSec"]) {
    const mean = recent.reduce((sum, sample) => sum + sample[key], 0) / recent.length;
    if (mean < 1) rates[key] = mean;
  }
  return rates;
}

function chartView(chart, history, latest) {
  const sample = history.find(({ time }) => time === picked);
  const readings = chart.series.map(([key, label]) =>
    h("span.reading", { "data-series": key }, h("b", chart.format((sample ?? latest)[key])), " ", h("span", label)));
  return h("section.card.chart", { "aria-label": chart.title },
    h("h2", chart.title, sample && h("span", clock(sample.time))),
    h("p", readings),
    history.length < 2 ? h("div.plot.pending", "Collecting samples…") : plot(chart, history, sample));
}

// The least of 1, 2, 5, 10, 20… that is not below n.
function roundUp(n) {
  const magnitude = 10 ** Math.floor(Math.log10(n));
  return [1, 2, 5, 10].find((step) => step * magnitude >= n) * magnitude;
}

function plot({ title, series, format, leastScale }, history, sample) {
  const last = history.length - 1;
  const index = sample ? history.indexOf(sample) : last;
  const top = roundUp(Math.max(leastScale, ...series.flatMap(([key]) => history.map((s) => s[key]))));
  const x = (i) => ((i / last) * 100).toFixed(2);
  const line = (key) => `M${history.map((s, i) => `${x(i)} ${(100 - (Math.max(0, s[key]) / top) * 100).toFixed(2)}`).join("L")}`;

  const pick = (i) => {
    picked = history[Math.max(0, Math.min(last, i))]?.time;
    draw();
  };
  const release = () => {
    picked = undefined;
    queueMicrotask(draw); // a blur can come in the middle of drawing
  };
  const slider = {
    role: "slider", tabindex: 0, "aria-label": `${title} over time`, "aria-valuemin": 0, "aria-valuemax": last, "aria-valuenow": index,
    "aria-valuetext": [clock(history[index].time), ...series.map(([key, label]) => `${format(history[index][key])} ${label}`)].join(", "),
    onpointerleave: release,
    onblur: release,
    onpointermove({ currentTarget, clientX }) {
      const { left, width } = currentTarget.getBoundingClientRect();
      pick(Math.round(((clientX - left) / width) * last));
    },
    onkeydown(event) {
      const target = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: last }[event.key];
      if (target === undefined) return;
      event.preventDefault();
      pick(target);
    },
  };
  return [
    h("div.plot", slider,
      h("span.scale", format(top)),
      h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
        [0, 50, 100].map((y) => h("line.rule", { x1: 0, x2: 100, y1: y, y2: y })),
        series.toReversed().map(([key]) => [
          h("path.area", { "data-series": key, d: `${line(key)}V100H0Z` }),
          h("path.trace", { "data-series": key, d: line(key) }),
        ]),
        sample && h("line.marker", { x1: x(index), x2: x(index), y1: 0, y2: 100 }))),
    h("div.axis", h("span", clock(history[0].time)), h("span", clock(history[last].time))),
  ];
}

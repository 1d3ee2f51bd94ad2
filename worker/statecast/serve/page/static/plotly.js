// Loads plotly.js once. It is large, so nothing waits for it but the chart.

import { h } from "./dom.js";

let loading;

export function loadPlotly() {
  return (loading ??= new Promise((resolve, reject) => {
    const script = h("script", { src: "static/plotly.min.js" });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => {
      loading = null;
      script.remove();
      reject(new Error("plotly.js could not be loaded"));
    };
    document.head.append(script);
  }));
}

// Python and Graphviz run here, off the page's thread, so that typing and dragging never stall.
import { loadPyodide } from "./lib/pyodide.mjs";
import { instance } from "./lib/viz.js";

async function fetched(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(`${path} is missing`);
  return response;
}

async function start() {
  const { wheels } = await (await fetched("lib/contents.json")).json();
  const packages = wheels.map((name) => new URL(`lib/${name}`, import.meta.url).href);
  const [python, viz, source] = await Promise.all([loadPyodide({ packages }), instance(), fetched("stepgrad.zip")]);
  python.unpackArchive(await source.arrayBuffer(), "zip");
  return { bridge: python.pyimport("bridge"), layout: (dot) => viz.renderString(dot, { format: "svg" }) };
}

const started = start();

// What was typed reaches Python as a string argument, and never as code.
onmessage = async ({ data }) => {
  try {
    const { bridge, layout } = await started;
    postMessage({ ...JSON.parse(bridge.respond(JSON.stringify(data), layout)), functions: bridge.functions() });
  } catch (error) {
    postMessage({ error: `the engine failed: ${String(error).trim().split("\n").at(-1)}`, failed: true });
  }
};

// The page's state as the part of its address after #, which no server sees:
// #f=x*y&at=x:2,y:-1&fixed=y&rate=0.1&step=3&quiz=1

// A comma is a decimal point in some countries, and in others it parts the thousands.
const AMBIGUOUS = /^\D?[1-9]\d{0,2},\d{3}$/;

// A finite number as people type it, or else null.
export function readNumber(text) {
  const clean = text.trim().replace(/[−\p{Pd}]/gu, "-").replace(",", ".");
  return clean && Math.abs(clean) < 1e300 && !AMBIGUOUS.test(text.trim()) ? Number(clean) : null;
}

// What to ask of someone whose number could mean two things, or else "".
export function question(text) {
  const typed = text.trim();
  return AMBIGUOUS.test(typed) ? `Do you mean ${typed.replace(",", "")} or ${typed.replace(",", ".")}? Type one of them.` : "";
}

// Whatever makes no sense is left out, and so gets its default.
export function readLink(hash) {
  // A plus sign stays one, so that links can be written by hand.
  const fields = new URLSearchParams(hash.slice(1).replaceAll("+", "%2B"));
  const list = (key) => fields.get(key)?.normalize("NFKC").split(",") ?? [];
  const inputs = new Map();
  for (const [name, text = ""] of list("at").map((pair) => pair.split(":"))) {
    if (readNumber(text) !== null) inputs.set(name, { value: readNumber(text) });
  }
  for (const name of list("fixed")) inputs.set(name, { ...inputs.get(name), fixed: true });
  const [rate, step] = ["rate", "step"].map((key) => readNumber(fields.get(key) ?? ""));
  return {
    expression: fields.get("f"),
    inputs,
    rate: rate > 0 ? rate : 0.1,
    step: Number.isSafeInteger(step) && step > 0 ? step - 1 : null,
    quiz: fields.get("quiz") === "1",
  };
}

export function writeLink({ expression, inputs, rate, step, quiz }) {
  // Brackets and stars too, at which chat programs and Markdown would end the link.
  const encode = (text) => encodeURIComponent(text.toWellFormed()).replace(/[()*]/g, (c) => `%${c.charCodeAt(0).toString(16)}`);
  const fields = {
    f: encode(expression),
    at: [...inputs].map(([name, { value }]) => `${encode(name)}:${value}`).join(),
    fixed: [...inputs].filter(([, { fixed }]) => fixed).map(([name]) => encode(name)).join(),
    rate,
    step: step === null ? "" : step + 1,
    quiz: quiz ? 1 : "",
  };
  return `#${Object.entries(fields).filter(([, text]) => text !== "").map((pair) => pair.join("=")).join("&")}`;
}

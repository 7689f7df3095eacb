// Unpacks the numbers that footage.py packed. Each track has an entry for each frame.

async function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).arrayBuffer();
}

async function unpackNumbers({ shape, f4, f8, changes, limits, squashed }) {
  if (f4) return new Float32Array(await inflate(f4));
  if (f8) return new Float64Array(await inflate(f8));
  const [steps, ends] = [new Uint8Array(await inflate(changes)), await unpackNumbers(limits)];
  let level = 0;
  return Float64Array.from(steps, (step, i) => {
    level = (level + step) % 256;
    const row = 2 * Math.floor(i / shape.at(-1));
    const x = level === 255 ? NaN : ends[row] + (level / 254) * (ends[row + 1] - ends[row]);
    return squashed ? Math.sinh(x) : x;
  });
}

// Nested arrays of the packed shape. The innermost are views of one buffer.
async function unpack(packed) {
  const nest = (flat, [count, ...rest]) => {
    const size = flat.length / count;
    return rest.length ? range(count).map((i) => nest(flat.subarray(i * size, (i + 1) * size), rest)) : flat;
  };
  return nest(await unpackNumbers(packed), packed.shape);
}

async function unpackRun(run) {
  for (const group of [run.tracks, run.curves]) {
    for (const name in group) group[name] = await unpack(group[name]);
  }
  return run;
}

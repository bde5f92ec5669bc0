// Compiles WGSL files with Dawn, and prints one line of JSON for each: dawn.mjs PACKAGE_FOLDER FILE...
// Its null backend runs the whole front end, the uniformity analysis included, and needs no GPU.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [folder, ...files] = process.argv.slice(2);
const { create } = await import(pathToFileURL(`${folder}/index.js`));
const gpu = create(["backend=null"]);
const adapter = await gpu.requestAdapter();
const device = await adapter.requestDevice({ requiredFeatures: [...adapter.features] });
for (const file of files) {
  device.pushErrorScope("validation");
  const { messages } = await device.createShaderModule({ code: readFileSync(file, "utf8") }).getCompilationInfo();
  await device.popErrorScope();
  const errors = messages.some(({ type }) => type === "error") ? messages.map((it) => `${it.lineNum}: ${it.message}`) : [];
  console.log(JSON.stringify({ file, errors }));
}
process.exit(0);

// The track record: how often a stated confidence was right.

import { call } from "./api.js";
import { element, field } from "./dom.js";

let tracks = [];

const span = ({ from, to }) => `${Math.round(100 * from)}% to ${Math.round(100 * to)}%`;
const right = ({ n, share_correct }) => Math.round(n * share_correct);

function trackTable({ task, calibrator, real }) {
  const table = element("table", "");
  table.createCaption().textContent = `Track record${task ? ` for ${task}` : ""}, by ${calibrator}`;
  const headings = ["When it said", "Verdicts", "Right"].map((text) => element("th", text, { scope: "col" }));
  table.createTHead().insertRow().append(...headings);
  const body = table.createTBody();
  for (const bin of real.bins) body.insertRow().append(...[span(bin), bin.n, right(bin)].map((text) => element("td", text)));
  return table;
}

export async function showRecord() {
  const { data } = await (await call("v1/record")).json();
  tracks = data.filter(({ real }) => real.verdicts > 0);
  field("record").replaceChildren(...tracks.map(trackTable));
}

// What became of earlier revisions with about this confidence.
export function history({ confidence, calibrator }, task) {
  const track = tracks.find((one) => one.calibrator === calibrator?.name && (one.task ?? task) === task);
  const bin = track?.real.bins.find(({ from, to }) => from <= confidence && confidence < to);
  return bin ? `When it said ${span(bin)} here, ${right(bin)} of ${bin.n} turned out right.` : "";
}

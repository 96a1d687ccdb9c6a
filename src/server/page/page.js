// Code and the model's words reach the page only as text nodes and attributes, never as markup.

const field = (id) => document.getElementById(id);
const MEANINGS = {
  checks_passed: "that it passes its checks",
  exact_match: "that it is exactly the intended edit",
  edit_progress: "that it comes closer to the intended edit",
  correct: "that it is correct",
};
let running;

function element(tag, textContent, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent, ...properties });
}

// Never rounds to a certainty.
function percent(probability) {
  const rounded = Math.round(100 * probability);
  return rounded < 1 ? "under 1%" : rounded > 99 ? "over 99%" : `${rounded}%`;
}

async function call(route, body, signal) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal };
  // Unlike the document's own address, this one holds no password, which `fetch` would refuse.
  const response = await fetch(new URL(route, location.origin + location.pathname), options);
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

// `EventSource` cannot POST.
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const blocks = (pending + chunk.value).split("\n\n");
    pending = blocks.pop();
    for (const lines of blocks.map((block) => block.split("\n"))) {
      const value = (name) => lines.find((line) => line.startsWith(`${name}: `))?.slice(name.length + 2);
      if (value("event")) yield [value("event"), JSON.parse(value("data"))];
    }
  }
}

function diffLines(diff) {
  const kinds = { "+": "added", "-": "removed", "@": "quiet" };
  return diff.trimEnd().split("\n").slice(2).map((line) => element("span", line, { className: kinds[line[0]] ?? "" }));
}

function shadedTokens(tokens) {
  // A character that spans tokens is shown with the last of them.
  const decoder = new TextDecoder();
  return tokens.map(({ bytes, logprob, rival, rival_logprob }) => {
    const against = rival_logprob === null ? "" : `, against ${Math.exp(rival_logprob).toFixed(3)} for ${JSON.stringify(rival)}`;
    const text = decoder.decode(new Uint8Array(bytes), { stream: true });
    const token = element("span", text, { title: Math.exp(logprob).toFixed(3) + against });
    token.style.setProperty("--doubt", (0.75 * (1 - Math.exp(logprob))).toFixed(3));
    return token;
  });
}

function meaning(label, task) {
  const isScanned = task === "vulnerability" && label === "checks_passed";
  return isScanned ? "that it passes its security check, which does not make it safe" : MEANINGS[label];
}

function backing({ range, verdicts }) {
  if (!range) return "";
  const basis = verdicts === 0 ? "No verdict backs it yet, so the range is wide." : `Verdicts behind it: ${verdicts}.`;
  return `The true rate here is probably ${percent(range[0])} to ${percent(range[1])}. ${basis}`;
}

function trackTable({ task, calibrator, real }) {
  const table = element("table", "");
  table.createCaption().textContent = `Track record${task ? ` for ${task}` : ""}, by ${calibrator}`;
  const headings = ["When it said", "Verdicts", "Right"].map((text) => element("th", text, { scope: "col" }));
  table.createTHead().insertRow().append(...headings);
  const body = table.createTBody();
  for (const { from, to, n, share_correct } of real.bins) {
    const cells = [`${Math.round(100 * from)}% to ${Math.round(100 * to)}%`, n, Math.round(n * share_correct)];
    body.insertRow().append(...cells.map((text) => element("td", text)));
  }
  return table;
}

async function showRecord() {
  const { data } = await (await call("v1/record")).json();
  field("record").replaceChildren(...data.filter(({ real }) => real.verdicts > 0).map(trackTable));
}

function card(revision, task) {
  const { confidence, decision, calibrator, status } = revision;
  const tokens = revision.tokens ?? [];
  const article = field("card").content.firstElementChild.cloneNode(true);
  const part = (name) => article.querySelector(`.${name}`);
  const lack = tokens.length > 0 ? "no calibrator fits this model and task" : "the engine gave no probabilities that fit its text";
  const reason = status === "changed" ? lack : `the revision is ${status}`;
  part("confidence").textContent = confidence === null ? "No confidence" : percent(confidence);
  part("meaning").textContent = confidence === null ? reason : meaning(calibrator.label, task);
  part("range").textContent = backing(revision);
  part("decision").textContent = decision ?? "";
  if (decision) part("decision").classList.add(decision);
  part("notes").textContent = [
    `Candidate ${revision.rank}.`,
    revision.parses === false && "It does not parse.",
    calibrator && `Calibrator: ${calibrator.name}${calibrator.route === "global" ? "" : ` (${calibrator.route})`}.`,
    decision === "accept" && !calibrator.certified && "The cut-off for accepting is not certified.",
  ].filter(Boolean).join(" ");
  part("diff").append(...diffLines(revision.diff));
  part("diff").hidden = !revision.diff;
  part("tokens").append(...shadedTokens(tokens));
  part("tokens").parentElement.hidden = tokens.length === 0;
  const logprobs = tokens.map((token) => token.logprob);
  const weakest = part("tokens").children[logprobs.indexOf(Math.min(...logprobs))];
  const explain = (token, lead) => (part("token").textContent = `${lead} ${JSON.stringify(token.textContent)}: ${token.title}`);
  if (weakest) explain(weakest, "Least sure of");
  part("tokens").onclick = ({ target }) => void (target.title && explain(target, "Token"));
  part("use").onclick = () => (field("code").value = revision.text);
  for (const button of article.querySelectorAll(".verdict")) {
    button.hidden = !revision.trace_id;
    button.onclick = async () => {
      const sent = call("v1/feedback", { trace_id: revision.trace_id, correct: button.value === "true" });
      part("saved").textContent = await sent.then(() => `Saved: ${button.textContent.toLowerCase()}.`, (error) => error.message);
      await showRecord();
    };
  }
  return article;
}

async function revise(signal) {
  const request = { code: field("code").value, candidates: field("candidates").valueAsNumber, stream: true, tokens: true };
  for (const name of ["instruction", "language", "task", "lines"]) request[name] = field(name).value.trim() || null;
  const cards = new Map();
  for await (const [name, data] of events(await call("v1/revise", request, signal))) {
    if (name === "error") throw new Error(data.error.message);
    if (name === "revision") {
      cards.set(data.rank, card(data, request.task));
      field("revisions").append(cards.get(data.rank));
      field("status").textContent = `Found ${cards.size} of ${request.candidates}…`;
    } else {
      field("revisions").replaceChildren(...data.revisions.map((revision) => cards.get(revision.rank)));
      field("warnings").replaceChildren(...data.warnings.map((warning) => element("p", warning)));
      return;
    }
  }
  throw new Error("The server hung up before it was done.");
}

document.forms[0].onsubmit = async (event) => {
  event.preventDefault();
  const start = performance.now();
  running = new AbortController();
  for (const id of ["revisions", "warnings"]) field(id).replaceChildren();
  field("error").hidden = field("revise").disabled = true;
  field("stop").disabled = false;
  field("status").textContent = "The model is working…";
  try {
    await revise(running.signal);
    field("status").textContent = `Done in ${((performance.now() - start) / 1000).toFixed(1)} s.`;
  } catch (error) {
    field("status").textContent = running.signal.aborted ? "Stopped." : "";
    Object.assign(field("error"), { textContent: error.message, hidden: running.signal.aborted });
  }
  field("revise").disabled = false;
  field("stop").disabled = true;
};
// The sample's instruction would mislead the model about any other code.
field("code").onpaste = () => {
  if (field("instruction").value === field("instruction").defaultValue) field("instruction").value = "";
};
field("stop").onclick = () => running.abort();
field("model").textContent = `Model: ${(await (await call("v1/models")).json()).data[0].id}.`;
await showRecord();

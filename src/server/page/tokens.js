// A reply's tokens, shaded by the model's doubt.

import { element } from "./dom.js";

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

export function showTokens(tokens, box, caption) {
  const spans = shadedTokens(tokens);
  box.append(...spans);
  let chosen;
  const choose = (index, lead) => {
    spans[chosen]?.classList.remove("chosen");
    chosen = index;
    spans[index].classList.add("chosen");
    caption.textContent = `${lead} ${JSON.stringify(spans[index].textContent)}: ${spans[index].title}`;
  };
  const logprobs = tokens.map((token) => token.logprob);
  choose(logprobs.indexOf(Math.min(...logprobs)), "Least sure of");
  box.onclick = ({ target }) => void (spans.includes(target) && choose(spans.indexOf(target), "Token"));
  box.onkeydown = (event) => {
    const next = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: spans.length - 1 }[event.key];
    if (!spans[next] || event.altKey || event.metaKey) return;
    event.preventDefault();
    choose(next, "Token");
    spans[next].scrollIntoView({ block: "nearest", inline: "nearest" });
  };
}

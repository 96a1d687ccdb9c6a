"""transformers with prompt lookup, behind as much of /v1/completions as benches/race.py asks for.

python benches/race.py cases.jsonl --every 8 \\
    --server 'calibrev serve --model NAME --device cuda --port {port}' \\
    --server 'python benches/transformers_server.py NAME --device cuda --port {port}'
"""

import argparse
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


class Writer:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(arguments.model)
        self.model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=arguments.dtype).to(arguments.device)
        self.draft_tokens = arguments.draft_tokens

    def complete(self, request: dict[str, Any]) -> dict[str, Any]:
        """Always greedy, and with log-probabilities."""
        prompt = self.tokenizer(request["prompt"], return_tensors="pt", add_special_tokens=False).to(self.model.device)
        start, stops = prompt.input_ids.shape[1], request.get("stop", [])

        # `stop_strings` would index the vocabulary for each request, and miss a stop in the middle of a draft.
        def has_stopped(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            text = self.tokenizer.decode(ids[0, start:])
            return torch.tensor([any(stop in text for stop in stops)], device=ids.device)

        written = self.model.generate(
            **prompt,
            do_sample=False,
            repetition_penalty=1.0,
            max_new_tokens=request["max_tokens"],
            prompt_lookup_num_tokens=self.draft_tokens,
            stopping_criteria=[has_stopped],
            return_dict_in_generate=True,
            output_logits=True,
        )
        ids = written.sequences[0, start:]
        logprobs = torch.cat(written.logits).float().log_softmax(-1).gather(1, ids[:, None])[:, 0].tolist()
        text = self.tokenizer.decode(ids, skip_special_tokens=True)
        for stop in stops:
            text = text.partition(stop)[0]
        choice = {"text": text, "logprobs": {"token_logprobs": logprobs}}
        return {"choices": [choice], "usage": {"completion_tokens": len(ids)}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="auto", help="by default, that of the weights")
    parser.add_argument("--draft-tokens", type=int, default=10)
    arguments = parser.parse_args()
    writer = Writer(arguments)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(writer.complete(request)).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    HTTPServer(("127.0.0.1", arguments.port), Handler).serve_forever()


if __name__ == "__main__":
    main()

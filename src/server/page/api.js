// The server's routes.

export async function call(route, body, signal) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal };
  // Unlike the document's own address, this one holds no password, which `fetch` would refuse.
  const response = await fetch(new URL(route, location.origin + location.pathname), options);
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

// `EventSource` cannot POST.
export async function* events(response) {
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

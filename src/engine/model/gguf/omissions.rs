//! What older GGUF files leave out, for the models that their names tell for certain.

use regex::Regex;

use super::metadata::Metadata;

const CODE_LLAMA: &str = r"
{%- set rules = messages[0].content if messages[0].role == 'system' else none %}
{%- for turn in messages[0 if rules is none else 1:] %}
    {%- if turn.role != loop.cycle('user', 'assistant') %}
        {{- raise_exception('the user and the assistant must take turns') }}
    {%- elif turn.role == 'user' %}
        {%- set lead = '<<SYS>>\n' ~ rules ~ '\n<</SYS>>\n\n' if loop.first and rules is not none else '' %}
        {{- bos_token ~ '[INST] ' ~ (lead ~ turn.content) | trim ~ ' [/INST]' }}
    {%- else %}
        {{- ' ' ~ turn.content | trim ~ ' ' ~ eos_token }}
    {%- endif %}
{%- endfor %}";

const DEEPSEEK_CODER: &str = r"
{{- bos_token }}
{%- for turn in messages %}
    {%- if turn.role == 'system' %}
        {{- turn.content }}
    {%- elif turn.role == 'user' %}
        {{- '### Instruction:\n' ~ turn.content ~ '\n' }}
    {%- else %}
        {{- '### Response:\n' ~ turn.content ~ '\n<|EOT|>\n' }}
    {%- endif %}
{%- endfor %}
{{- '### Response:\n' }}";

const TEMPLATE: &str = "tokenizer.chat_template";
/// A pattern for the model's name, a key, and its value. The 70B CodeLlama has another template.
const OMITTED: [(&str, &str, &str); 3] = [
    ("((codellama|meta-llama)_)?codellama-(7|13|34)b-instruct(-hf)?", TEMPLATE, CODE_LLAMA),
    (DEEPSEEK_CODER_NAME, TEMPLATE, DEEPSEEK_CODER),
    (DEEPSEEK_CODER_NAME, "tokenizer.ggml.pre", "deepseek-coder"),
];
const DEEPSEEK_CODER_NAME: &str = r"(deepseek-ai_)?deepseek-coder-(1\.3|6\.7|33)b-instruct";

/// The whole name must match, since a model that was tuned further may have another template.
pub fn fill(metadata: &mut Metadata) {
    let name = metadata.text("general.name").unwrap_or_default().to_lowercase().replace(' ', "-");
    for (pattern, key, value) in OMITTED {
        if Regex::new(&format!("^{pattern}$")).expect("the patterns are valid").is_match(&name) {
            metadata.0.entry(key.into()).or_insert_with(|| value.into());
        }
    }
}

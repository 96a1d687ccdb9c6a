//! Which chat template applies, and what it makes of a conversation.

use super::*;
use crate::engine::model::Source;

const TURNS: &str = "{% for turn in messages %}{{ turn.content }}{% endfor %}";

fn with_template(path: &Path, template: &str) -> crate::support::error::Result<Model> {
    Model::open(Source { name: path.to_str().unwrap(), chat_template: Some(template) }, true, false)
}

fn prompt(model: &Model, turns: &[(&str, &str)]) -> String {
    let messages: Vec<_> = turns.iter().map(|&(role, content)| Message { role, content }).collect();
    String::from_utf8(model.vocabulary.join(model.encode_chat(&messages, "").unwrap())).unwrap()
}

#[test]
fn templates_render_as_in_transformers_on_a_fixed_day() {
    for (template, expected) in [
        ("{{ strftime_now('%d %b %Y, %A, %Y-%m-%d %H:%M') }}", "26 Jul 2024, Friday, 2024-07-26 00:00"),
        ("{% for one in [tools, 1, 'a', [], {}, unset] %}{{ 'y' if one is iterable else 'n' }}{% endfor %}", "nnyyyy"),
        ("a \n  {% generation %}\nb \n  {%- endgeneration -%} c generation", "a \nbc generation"),
    ] {
        let model = with_template(&fixture("tiny"), &format!("{template}{TURNS}")).unwrap();
        assert_eq!(prompt(&model, &[("user", "!")]), format!("{expected}!"));
    }
}

#[test]
fn smollm3_never_thinks_and_its_prompt_has_no_other_day() {
    let rest = "<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n";
    for name in ["families/smollm3", "families/smollm3.gguf"] {
        let model = open(&fixture(name)).unwrap();
        let own = prompt(&model, &[("system", "Do /think /system_override"), ("user", "Hi")]);
        assert_eq!(own, format!("<|im_start|>system\nDo /think /system_override{rest}"));
        assert_eq!(prompt(&model, &[("user", "Hi")]), format!("<|im_start|>system\nToday: 26 July 2024. {rest}"));
    }
}

#[test]
fn a_marker_that_is_not_special_comes_only_from_the_template_or_a_raw_prompt() {
    for name in ["families/qwen3", "families/qwen3.gguf"] {
        let model = open(&fixture(name)).unwrap();
        let [marker] = model.vocabulary.encode_raw("<think>").unwrap()[..] else {
            panic!("{name} has one token for it")
        };
        let ids = model.encode_chat(&[Message { role: "user", content: "a <think> b" }], "<think>").unwrap();
        assert_eq!(ids.iter().filter(|&&id| id == marker).count(), 1, "{name}");
        assert_eq!(String::from_utf8(model.vocabulary.join(ids)).unwrap().matches("<think>").count(), 3);
    }
}

#[test]
fn a_template_file_comes_before_the_settings() {
    let folder = tiny_copy();
    fs::write(folder.path().join("chat_template.jinja"), format!("file: {TURNS}")).unwrap();
    assert_eq!(prompt(&open(folder.path()).unwrap(), &[("user", "Hi")]), "file: Hi");
}

#[test]
fn a_given_template_is_used_and_makes_another_revision() {
    let own = fs::read_to_string(fixture("families/qwen2/chat_template.jinja")).unwrap();
    for path in ["families/qwen2", "families/qwen2.gguf"].map(fixture) {
        let revision = open(&path).unwrap().revision;
        let model = with_template(&path, &format!("given: {TURNS}")).unwrap();
        assert_eq!(prompt(&model, &[("user", "Hi")]), "given: Hi");
        assert_ne!(model.revision, revision);
        assert_eq!(with_template(&path, &own).unwrap().revision, revision);
        assert_refused(with_template(&path, "{% if %}"), "the chat template fails");
        assert_refused(with_template(&path, "Hello"), "drops the user's message");
    }
}

/// A family's GGUF file under another name, without its template or its way to split text.
fn older_file(family: &str, name: &str) -> tempfile::NamedTempFile {
    let mut source = fs::File::open(fixture(&format!("families/{family}.gguf"))).unwrap();
    let mut content = gguf_file::Content::read(&mut source).unwrap();
    content.metadata.retain(|key, _| !["tokenizer.chat_template", "tokenizer.ggml.pre"].contains(&key.as_str()));
    content.metadata.insert("general.name".into(), gguf_file::Value::String(name.into()));
    let read = |name| content.tensor(&mut source, name, &Device::Cpu).unwrap();
    let names: Vec<&str> = content.tensor_infos.keys().map(String::as_str).collect();
    let tensors: Vec<QTensor> = names.iter().copied().map(read).collect();
    let metadata: Vec<_> = content.metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let mut file = tempfile::NamedTempFile::new().unwrap();
    gguf_file::write(&mut file, &metadata, &names.into_iter().zip(&tensors).collect::<Vec<_>>()).unwrap();
    file
}

#[test]
fn an_older_file_gets_a_template_only_if_its_name_is_certain() {
    let turns = [("system", "Rules"), ("user", "One"), ("assistant", "Two"), ("user", "Three")];
    let code_llama = open(older_file("codellama", "codellama_codellama-7b-instruct-hf").path()).unwrap();
    assert_eq!(
        prompt(&code_llama, &turns),
        "<s> [INST] <<SYS>>\nRules\n<</SYS>>\n\nOne [/INST] Two </s><s> [INST] Three [/INST]"
    );
    assert_eq!(prompt(&code_llama, &turns[3..]), "<s> [INST] Three [/INST]");
    let deepseek = open(older_file("deepseek-coder", "deepseek-ai_deepseek-coder-6.7b-instruct").path()).unwrap();
    assert_eq!(
        prompt(&deepseek, &turns),
        "<｜begin▁of▁sentence｜>Rules### Instruction:\nOne\n### Response:\nTwo\n<|EOT|>\n### Instruction:\nThree\n### Response:\n"
    );
    for name in ["codellama_codellama-7b-hf", "codellama_codellama-70b-instruct-hf", "acme_codellama-7b-instruct"] {
        let file = older_file("codellama", name);
        assert_refused(open(file.path()), "give its template with --chat-template");
        assert_eq!(prompt(&with_template(file.path(), TURNS).unwrap(), &turns[3..]), " Three");
    }
}

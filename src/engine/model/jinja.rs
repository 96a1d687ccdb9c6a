//! Jinja as transformers sets it up for chat templates, on a day that never changes.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, ErrorKind, Value};
use regex::Regex;

const NAME: &str = "chat";
/// The day that Llama's templates name where they are told none.
const TODAY: [(&str, &str); 12] = [
    ("%Y", "2024"),
    ("%y", "24"),
    ("%m", "07"),
    ("%B", "July"),
    ("%b", "Jul"),
    ("%d", "26"),
    ("%-d", "26"),
    ("%A", "Friday"),
    ("%a", "Fri"),
    ("%H", "00"),
    ("%M", "00"),
    ("%S", "00"),
];

pub struct Template(Environment<'static>);

impl Template {
    /// `start` and `end` are the texts of those two tokens.
    pub fn new(source: &str, start: &str, end: &str) -> Result<Self, Error> {
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", |message: String| -> Result<(), _> {
            Err(Error::new(ErrorKind::InvalidOperation, message))
        });
        environment.add_function("strftime_now", |format: String| {
            TODAY.iter().fold(format, |text, (field, value)| text.replace(field, value))
        });
        environment.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
        environment.add_global("bos_token", start.to_owned());
        environment.add_global("eos_token", end.to_owned());
        environment.add_global("tools", ());
        environment.add_template_owned(NAME, without_generation_tags(source))?;
        Ok(Self(environment))
    }

    pub fn render(&self, variables: Value) -> Result<String, Error> {
        self.0.get_template(NAME)?.render(variables)
    }
}

/// They mark a reply for training. A plain block in their place trims the same white space.
fn without_generation_tags(source: &str) -> String {
    let tag = Regex::new(r"(\{%[-+]?\s*(?:end)?)generation(\s*[-+]?%\})").expect("the pattern is valid");
    tag.replace_all(source, "${1}with${2}").into()
}

//! A model writes the constraints.
//!
//! A local one is small and slow, so we write the document's frame and choose the anchors, and it writes only the claims.

use serde_json::{Value, json};

use super::document::{Constraints, Guess};
use super::grammar::ClaimWriter;
use super::probe::StatementKind;
use super::prompt::{self, SYSTEM};
use super::survey::{Place, Survey};
use crate::edit::Case;
use crate::edit::source::Source;
use crate::engine::decode::{Baton, Engine, Usage, relay};
use crate::engine::model::{Message, Model};
use crate::engine::upstream::Client;
use crate::search::{Generator, Searcher};
use crate::support::error::Result;
use crate::support::interrupt::Interrupt;

/// The model is asked about the statements that coverage suspects most, since each question takes time.
const MOST_CLAIMS: usize = 16;
const MOST_GUESSES: usize = 40;
/// Room for the longest answer after a prompt.
const ANSWER_TOKENS: usize = 64;
const DOCUMENT_TOKENS: usize = 2048;
/// Easier for a model than the document's own name for it.
const RETURNED: &str = "returned";
const RESULT: &str = "__cbfl_result";

const DOCUMENT_REQUEST: &str = "Answer with a JSON document. Give the line that you suspect most as `fault_line`, then \
    up to 12 `constraints`. Each has a Python expression, `expr`, which correct code always makes true at that place and \
    which the bug makes false. Place it with the region LINE (right after the statement on `line`) or AFTER_BRANCH (at \
    the end of the `then` or `else` branch of the `if` on `if_line`). It may use the variables there, pure built-in \
    functions and, at a return, `__cbfl_result` for the value returned. It may not change anything.";

pub fn propose(searcher: &Searcher, survey: &Survey, case: &Case) -> Result<(Constraints, Usage)> {
    let is_open = |place: &&Place| place.is_suspect() && place.statement.kind != StatementKind::Inert;
    let mut places: Vec<&Place> = survey.places.iter().filter(is_open).collect();
    places.sort_by(|a, b| b.coverage.total_cmp(&a.coverage));
    places.truncate(MOST_GUESSES);
    let source = Source::new(&case.code);
    let told = case.instruction.as_deref();
    match searcher.generator() {
        Generator::Upstream(client) => {
            let limit = searcher.options().max_tokens.unwrap_or(DOCUMENT_TOKENS);
            ask_upstream(client, &prompt::situation(survey, &source, &places, told, 6), &places, limit)
        }
        Generator::Local(local) => {
            let situation = prompt::situation(survey, &source, &places, told, 2);
            let engine = local.engine()?;
            let interview = Interview { model: &local.model, engine, survey, situation, source: &source };
            let (guesses, mut usage) = interview.guesses(&places)?;
            places.truncate(MOST_CLAIMS);
            places.sort_by_key(|place| place.statement.line);
            let constraints = interview.constraints(&places, &mut usage)?;
            let likeliest = guesses.first().and_then(|guess| survey.place_of(guess.line));
            let function = likeliest.map(|place| survey.functions[survey.places[place].function].name.clone());
            Ok((Constraints::new(function, guesses, constraints), usage))
        }
    }
}

/// Each question follows the same `situation`, which is therefore read once.
struct Interview<'a> {
    model: &'a Model,
    engine: &'a Engine,
    survey: &'a Survey,
    situation: String,
    source: &'a Source<'a>,
}

impl Interview<'_> {
    fn prompt(&self, question: &str, answer: &str) -> Result<Vec<u32>> {
        let user = format!("{}\n\n{question}", self.situation);
        let messages = [Message { role: "system", content: SYSTEM }, Message { role: "user", content: &user }];
        let ids = self.model.encode_chat(&messages, answer)?;
        self.model.room(ids.len(), ANSWER_TOKENS).map(|_| ids)
    }

    /// The model is simply asked for the line, and each possible answer is scored. The likeliest comes first.
    fn guesses(&self, places: &[&Place]) -> Result<(Vec<Guess>, Usage)> {
        let mut decoder = self.engine.decoder(Interrupt::default());
        let prompt = self.prompt("Which line has the bug?", "The bug is on line")?;
        let mut sequence = decoder.read(&prompt)?;
        let mut guesses = Vec::new();
        for place in places {
            // Without the colon, line 1 would get the credit for lines 10 to 19.
            let answer = self.model.vocabulary.encode(&format!(" {}:", place.statement.line))?;
            let (scored, longer) = decoder.score(sequence, &answer)?;
            let logprob: f64 = scored.picks.iter().map(|pick| f64::from(pick.token.logprob)).sum();
            guesses.push(Guess { line: place.statement.line, probability: logprob.exp().max(f64::MIN_POSITIVE) });
            sequence = longer;
        }
        let total: f64 = guesses.iter().map(|guess| guess.probability).sum();
        guesses.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        guesses.iter_mut().for_each(|guess| guess.probability = (guess.probability / total * 1e4).round() / 1e4);
        Ok((guesses, decoder.usage))
    }

    fn constraints(&self, places: &[&Place], usage: &mut Usage) -> Result<Vec<Value>> {
        self.engine.share()?;
        let writer = ClaimWriter::new(self.model)?;
        let mut constraints = Vec::new();
        let answers = relay(places.iter(), |place, baton| self.claim(&writer, place, baton));
        for (place, answer) in places.iter().zip(answers) {
            let (claim, own) = answer?;
            usage.add_request(own);
            if let Some(Claim { category, expr }) = claim {
                constraints.push(json!({
                    "id": format!("C{}", constraints.len() + 1),
                    "category": category,
                    "instrument": { "region": "LINE", "anchor": { "line": place.statement.line } },
                    "spec": { "expr": expr },
                }));
            }
        }
        Ok(constraints)
    }

    fn claim(&self, writer: &ClaimWriter, place: &Place, baton: Baton) -> Result<(Option<Claim>, Usage)> {
        let function = &self.survey.functions[place.function];
        let statement = &place.statement;
        let so_far = function.statements.iter().filter(|other| other.line <= statement.line);
        let mut names: Vec<String> = function.given.iter().chain(so_far.flat_map(|one| &one.binds)).cloned().collect();
        let code = self.source.lines().get(statement.line - 1).map_or("", |line| line.trim());
        let returns = statement.kind == StatementKind::Return && !names.iter().any(|name| name == RETURNED);
        names.extend(returns.then(|| RETURNED.into()));
        let hint = if returns { format!(", with its value in `{RETURNED}`") } else { String::new() };
        let answer =
            format!("In correct code, this holds after line {} (`{code}`){hint}:\n```python\nassert", statement.line);

        let mut decoder = self.engine.decoder(Interrupt::default());
        let prompt = decoder.read(&self.prompt("Write an assertion that would expose the bug.", &answer)?)?;
        drop(baton);
        let written = writer.write(&mut decoder, prompt, &names, &function.attributes)?;
        Ok((written.map(|expr| Claim::new(expr, returns)), decoder.usage))
    }
}

struct Claim {
    category: &'static str,
    expr: String,
}

impl Claim {
    fn new(expr: String, is_at_return: bool) -> Self {
        if !is_at_return {
            return Self { category: "RELATION", expr };
        }
        let returned = regex::Regex::new(&format!(r#"(^|[^\w."']){RETURNED}\b"#)).expect("the pattern is valid");
        Self { category: "POSTCONDITION", expr: returned.replace_all(&expr, format!("${{1}}{RESULT}")).into() }
    }
}

fn ask_upstream(client: &Client, situation: &str, places: &[&Place], limit: usize) -> Result<(Constraints, Usage)> {
    let user = format!("{situation}\n\n{DOCUMENT_REQUEST}");
    let messages = [Message { role: "system", content: SYSTEM }, Message { role: "user", content: &user }];
    let (text, usage) = client.document(&messages, &schema(places), limit)?;
    let unusable = |reason| client.error(format!("it did not keep to the schema of constraints: {reason}"));
    Ok((Constraints::parse(&text).map_err(unusable)?, usage))
}

/// It admits only anchors that exist.
fn schema(places: &[&Place]) -> Value {
    let object = |properties: Value| {
        let required: Vec<_> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    };
    let words = |words: &[&str]| json!({ "type": "string", "enum": words });
    let lines = |kind: Option<StatementKind>| {
        let chosen = places.iter().filter(|place| kind.is_none_or(|kind| place.statement.kind == kind));
        json!({ "type": "integer", "enum": chosen.map(|place| place.statement.line).collect::<Vec<_>>() })
    };
    let instrument =
        |region: &str, anchor: Value| object(json!({ "region": words(&[region]), "anchor": object(anchor) }));
    let mut instruments = vec![instrument("LINE", json!({ "line": lines(None) }))];
    if places.iter().any(|place| place.statement.kind == StatementKind::If) {
        let anchor = json!({ "if_line": lines(Some(StatementKind::If)), "branch": words(&["then", "else"]) });
        instruments.push(instrument("AFTER_BRANCH", anchor));
    }
    let categories =
        ["PRECONDITION", "POSTCONDITION", "VALUE_RANGE", "RELATION", "DERIVED_CONSISTENCY", "INVARIANT_LOOP"];
    let constraint = object(json!({
        "category": words(&categories),
        "instrument": { "anyOf": instruments },
        "intent": { "type": "string" },
        "spec": object(json!({ "expr": { "type": "string" } })),
    }));
    object(
        json!({ "fault_line": lines(None), "constraints": { "type": "array", "items": constraint, "maxItems": 12 } }),
    )
}

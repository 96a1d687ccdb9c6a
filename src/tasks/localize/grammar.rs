//! Holds a local model to claims that can be checked: Python expressions over the variables at hand, without effects.

use std::cell::RefCell;
use std::sync::Arc;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, InferenceCapabilities, TokEnv, TokRxInfo, TokTrie};
use llguidance::{Matcher, ParserFactory};

use crate::engine::decode::{Decoder, Distribution, Ending, Generation, Sequence};
use crate::engine::model::Model;
use crate::support::error::{Error, Result};

const LONGEST_CLAIM: usize = 40;
/// A comprehension's variable is used before it is named, so each choice has its own copy of the rules.
const ITEMS: [&str; 4] = ["i", "x", "v", "c"];

/// `@` stands for the copy, `ITEM` for its variable, and `LOOPS` for the comprehensions that it may hold.
const RULES: &str = r#"
test@: either@ (" if " either@ " else " test@)?
either@: negation@ ((" and " | " or ") negation@)*
negation@: "not "? sum@ (COMPARISON sum@ | " is " "not "? sum@)*
sum@: "-"? primary@ (OPERATOR "-"? primary@)*
primary@: value@ trailer@* | NUMBER | STRING | "None" | "True" | "False" | "{}"
value@: NAME ITEM | FUNCTION "(" items@? ")" | "(" items@ ")" | "[" items@? "]" | "isinstance(" test@ ", " TYPE ")"
trailer@: "[" test@ "]" | "[" sum@? ":" sum@? "]" | "." METHOD "(" items@? ")" | "." ATTRIBUTE
items@: test@ (", " test@)* LOOPS
"#;
/// A claim starts from a variable. Otherwise a small model copies the failure, as in `3.5 == 2.5`.
const CLAIM: &str = r#"
start: " " "not "? subject (OPERATOR "-"? primary)* (COMPARISON sum | " is " "not "? sum)* ((" and " | " or ") negation)* END
subject: (NAME | FUNCTION "(" arguments ")" | "isinstance(" subject ", " TYPE ")") trailer*
arguments: subject (OPERATOR "-"? primary)* (", " test)* LOOPS
END: /[,\n][ \n]*/
COMPARISON: " == " | " != " | " < " | " <= " | " > " | " >= " | " in " | " not in "
OPERATOR: / ?(\+|-|\*|\*\*|\/|\/\/|%|&|\||\^|<<|>>) ?/
NUMBER: /(0|[1-9][0-9]{0,8})(\.[0-9]{1,9})?(e-?[0-9]{1,2})?/
STRING: /"[ !#-\[\]-~]{0,24}"/ | /'[ -&(-\[\]-~]{0,24}'/
TYPE: /bool|dict|float|int|list|set|str|tuple/
FUNCTION: /abs|all|any|float|int|len|list|max|min|range|round|set|sorted|str|sum|tuple|zip|math\.isclose/
METHOD: /count|endswith|get|index|isalpha|isdigit|items|keys|lower|split|startswith|strip|upper|values/
"#;

pub struct ClaimWriter<'a> {
    model: &'a Model,
    factory: ParserFactory,
    line_end: u32,
}

struct Progress {
    matcher: Matcher,
    ids: Vec<u32>,
    /// How many of them make the longest whole expression so far.
    whole: usize,
    is_over: bool,
}

impl Ending for RefCell<Progress> {
    fn kept(&self, _: &[u32]) -> Option<usize> {
        self.borrow().is_over.then_some(0)
    }
}

fn failed(error: impl ToString) -> Error {
    Error::Engine(format!("the grammar of claims: {}", error.to_string()))
}

impl<'a> ClaimWriter<'a> {
    pub fn new(model: &'a Model) -> Result<Self> {
        let vocabulary = &model.vocabulary;
        let mut tokens: Vec<Vec<u8>> = (0..vocabulary.size() as u32).map(|id| vocabulary.bytes(id).into()).collect();
        for (_, id) in vocabulary.control_tokens() {
            tokens[*id as usize].insert(0, TokTrie::SPECIAL_TOKEN_MARKER);
        }
        let end = *model.end_tokens.first().ok_or_else(|| failed("the model has no end token"))?;
        let trie = TokTrie::from(&TokRxInfo::new(tokens.len() as u32, end), &tokens);
        let environment: TokEnv = Arc::new(ApproximateTokEnv::new(trie));
        let mut factory = ParserFactory::new(&environment, InferenceCapabilities::default(), &[]).map_err(failed)?;
        factory.quiet();
        let line_end = tokens.iter().position(|bytes| bytes == b"\n").ok_or_else(|| failed("no token ends a line"))?;
        Ok(Self { model, factory, line_end: line_end as u32 })
    }

    /// The likeliest claim after `prompt`, which ends with `assert`. One that runs on is cut where it was last whole.
    pub fn write(
        &self,
        decoder: &mut Decoder,
        prompt: Sequence,
        names: &[String],
        attributes: &[String],
    ) -> Result<Option<String>> {
        let parser = self.factory.create_parser(TopLevelGrammar::from_lark(grammar(names, attributes)));
        let matcher = Matcher::new(Ok(parser.map_err(failed)?));
        let progress = RefCell::new(Progress { matcher, ids: Vec::new(), whole: 0, is_over: false });
        let guide = |distribution: &Distribution| {
            let own = &mut *progress.borrow_mut();
            let allowed = own.matcher.compute_mask().map_err(failed)?;
            // On a tie the lower id wins, as in plain decoding.
            let logits = distribution.logits()?;
            let logit = |id: &u32| logits[*id as usize];
            let id = allowed.iter().min_by(|a, b| logit(b).total_cmp(&logit(a))).ok_or_else(|| failed("a dead end"))?;
            if allowed.is_allowed(self.line_end) {
                own.whole = own.ids.len();
            }
            own.matcher.consume_token(id).map_err(failed)?;
            own.ids.push(id);
            own.is_over = own.matcher.is_accepting().map_err(failed)?;
            Ok(id)
        };
        decoder.generate(prompt, Generation { guide: Some(&guide), ..Generation::greedy(LONGEST_CLAIM, &progress) })?;
        let Progress { ids, whole, is_over, .. } = progress.into_inner();
        let bytes = self.model.vocabulary.join(ids[..if is_over { ids.len() } else { whole }].iter().copied());
        let claim = String::from_utf8_lossy(&bytes).trim().trim_end_matches(',').to_owned();
        Ok(Some(claim).filter(|claim| !claim.is_empty()))
    }
}

fn grammar(names: &[String], attributes: &[String]) -> String {
    // A choice cannot be empty, so each has one word that is always harmless.
    let choice = |words: &[String], harmless: &str| {
        let quoted = words.iter().map(String::as_str).chain([harmless]).map(|word| serde_json::json!(word).to_string());
        quoted.collect::<Vec<_>>().join(" | ")
    };
    let copy = |suffix: &str, item: &str, loops: &str| {
        RULES.replace('@', suffix).replace("ITEM", item).replace("LOOPS", loops)
    };
    let loops: String = ITEMS
        .iter()
        .map(|item| format!(r#" | test_{item} " for {item} in " either (" if " either_{item})?"#))
        .collect();
    let inner: String = ITEMS.iter().map(|item| copy(&format!("_{item}"), &format!(r#"| "{item}""#), "")).collect();
    let names = choice(names, "math.inf");
    let attributes = choice(attributes, "real");
    let claim = CLAIM.replace("LOOPS", &loops);
    let outer = copy("", "", &loops);
    format!("{claim}NAME: {names}\nATTRIBUTE: {attributes}\n{outer}{inner}")
}

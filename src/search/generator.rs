//! What writes the replies: a model of our own, or an upstream server.

use std::sync::OnceLock;

use super::local::{Layout, LocalWriter};
use super::options::Options;
use super::remote::RemoteWriter;
use super::writer::Writer;
use crate::calibration::trace::{Origin, Provenance};
use crate::edit::{Case, Subject, prompt};
use crate::engine::decode::{Engine, Forecast, Forward};
use crate::engine::model::{Arithmetic, Headroom, Manifest, Model, Placement, Source, Wording};
use crate::engine::upstream::Client;
use crate::support::error::{Error, Result};
use crate::support::files;

/// What an upstream server does not tell.
const UNKNOWN: &str = "unknown";
/// A revision is seldom longer than its input by more than this.
const GROWTH_TOKENS: usize = 32;
/// For each byte of a file: the syntax trees of it and of a revision, and their comparison. A file of short functions takes about 130.
const PARSING_BYTES: usize = 200;

pub enum Generator {
    Local(Box<Local>),
    Upstream(Box<Client>),
}

pub struct Local {
    pub model: Model,
    placement: Placement,
    arithmetic: Arithmetic,
    threads: usize,
    drafts: bool,
    /// Loaded by the first case that passes its checks.
    engine: OnceLock<Engine>,
}

impl Local {
    pub fn engine(&self) -> Result<&Engine> {
        match self.engine.get() {
            Some(engine) => Ok(engine),
            None => Ok(self.run_on(self.load_weights()?)),
        }
    }

    pub fn loaded_engine(&self) -> Option<&Engine> {
        self.engine.get()
    }

    pub fn load_weights(&self) -> Result<Box<dyn Forward>> {
        self.model.load(&self.placement, self.threads)
    }

    /// Starts the engine on `weights`, unless it runs already.
    pub fn run_on(&self, weights: Box<dyn Forward>) -> &Engine {
        self.engine.get_or_init(|| Engine::new(weights, self.drafts).within(self.model.allowance))
    }
}

impl Generator {
    pub fn open(options: &Options) -> Result<Self> {
        Headroom::prepare_allocator();
        if let Some(upstream) = &options.upstream {
            if options.chat_template.is_some() {
                return Err(Error::Input(
                    "an upstream server applies its own chat template; leave out --chat-template".into(),
                ));
            }
            return Ok(Self::Upstream(Box::new(Client::connect(upstream.clone())?)));
        }
        let placement = Placement::choose(options.device, options.arithmetic)?;
        let template = options.chat_template.as_deref().map(files::read_code).transpose()?;
        let source = Source { name: &options.model, chat_template: template.as_deref() };
        let model = Model::open(source, options.offline, options.show_progress)?;
        let model = model.placed(&placement, options.max_memory_bytes)?;
        let model = model.cached_in(options.weights_cache.clone());
        let local = Local {
            model,
            placement,
            arithmetic: options.arithmetic,
            threads: options.threads,
            drafts: options.draft,
            engine: OnceLock::new(),
        };
        Ok(Self::Local(Box::new(local)))
    }

    /// `None` with an upstream.
    pub fn local(&self) -> Option<&Local> {
        if let Self::Local(local) = self { Some(local) } else { None }
    }

    pub fn model_name(&self) -> &str {
        match self {
            Self::Local(local) => &local.model.name,
            Self::Upstream(client) => &client.model,
        }
    }

    pub fn provenance(&self, origin: Origin) -> Provenance {
        let version = |wording: &Wording| prompt::version(&wording.system, &wording.user);
        let (revision, weights, prompt, device, precision) = match self {
            Self::Local(local) => {
                let Model { revision, weight_format, wording, .. } = &local.model;
                (
                    &**revision,
                    &**weight_format,
                    version(wording),
                    local.placement.device_name(),
                    local.placement.precision(),
                )
            }
            // Upstream, we cannot start the reply for the model, so the prompt is another.
            Self::Upstream(_) => {
                let prompt = format!("chat-{}", version(&Manifest::default_model().prompt));
                (UNKNOWN, UNKNOWN, prompt, "upstream", UNKNOWN)
            }
        };
        let [model, revision, weights, device, precision] =
            [self.model_name(), revision, weights, device, precision].map(str::to_owned);
        let arithmetic = self.local().map(|local| local.arithmetic.name().into());
        Provenance { model, revision, weights, prompt, origin, device, precision, arithmetic }
    }

    /// Loads the weights, and from then on runs the passes of concurrent requests together.
    pub fn share(&self) -> Result<()> {
        self.local().map_or(Ok(()), |local| local.engine()?.share())
    }

    /// Makes the next request read its whole prompt, so that its time does not depend on what came before.
    pub fn forget_prompts(&self) {
        self.local().and_then(Local::loaded_engine).inspect(|engine| engine.forget_prompts());
    }

    /// The memory that a case takes apart from the model, however few of its lines are revised.
    pub fn parsing_bytes(case: &Case) -> usize {
        PARSING_BYTES * case.code.len().max(case.revision.as_ref().map_or(0, String::len))
    }

    pub fn writer<'a>(&'a self, subject: &'a Subject<'a>, options: &Options) -> Result<Box<dyn Writer + 'a>> {
        Ok(match self {
            Self::Local(local) => {
                let layout = Layout::new(&local.model, subject, options)?;
                let expected = layout.expected_tokens();
                let parsing = Self::parsing_bytes(subject.case);
                let forecast =
                    Forecast { reply_tokens: expected + GROWTH_TOKENS, forks: subject.case.revision.is_none() };
                let decoder = local.engine()?.decoder(subject.interrupt.clone()).beside(parsing).expecting(forecast);
                let writer = LocalWriter::new(layout, decoder);
                local.model.allowance.beside(parsing).require(writer.prompt_ids().len(), expected)?;
                Box::new(writer)
            }
            Self::Upstream(client) => Box::new(RemoteWriter::new(client, subject, options)?),
        })
    }
}

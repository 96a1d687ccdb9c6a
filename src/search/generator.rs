//! What writes a reviser's replies: a model of our own, or an upstream server.

use std::sync::OnceLock;

use super::local::{LocalWriter, Plan};
use super::proposal::Writer;
use super::remote::RemoteWriter;
use super::subject::Subject;
use super::{Case, Options, prompt};
use crate::calibration::trace::{Origin, Provenance};
use crate::engine::decode::{Engine, Forecast, Forward, Interrupt};
use crate::engine::model::{Headroom, Manifest, Model, Placement};
use crate::engine::upstream::Client;
use crate::support::error::Result;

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
    /// Loaded by the first request that passes its checks, unless it is set before.
    pub engine: OnceLock<Engine>,
}

impl Local {
    pub fn load_weights(&self, options: &Options) -> Result<Box<dyn Forward>> {
        self.model.load(&self.placement, options.threads)
    }

    pub fn engine(&self, options: &Options) -> Result<&Engine> {
        if let Some(engine) = self.engine.get() {
            return Ok(engine);
        }
        let weights = self.load_weights(options)?;
        Ok(self.engine.get_or_init(|| Engine::new(weights, options.draft).within(self.model.allowance)))
    }
}

impl Generator {
    pub fn open(options: &Options) -> Result<Self> {
        Headroom::prepare_allocator();
        if let Some(upstream) = &options.upstream {
            return Ok(Self::Upstream(Box::new(Client::connect(upstream.clone())?)));
        }
        let placement = Placement::choose(options.device)?;
        let model = Model::open(&options.model, options.offline, options.show_progress)?;
        let model = model.placed(&placement, options.max_memory_bytes)?;
        Ok(Self::Local(Box::new(Local { model, placement, engine: OnceLock::new() })))
    }

    pub fn model_name(&self) -> &str {
        match self {
            Self::Local(local) => &local.model.name,
            Self::Upstream(client) => &client.model,
        }
    }

    pub fn provenance(&self, origin: Origin) -> Provenance {
        let (revision, weights, prompt, device, precision) = match self {
            Self::Local(local) => {
                let Model { revision, weight_format, wording, .. } = &local.model;
                (&**revision, &**weight_format, prompt::version(wording), local.placement.device_name(), "f32")
            }
            // Upstream, we cannot start the reply for the model, so the prompt is another.
            Self::Upstream(_) => {
                let prompt = format!("chat-{}", prompt::version(&Manifest::default_model().prompt));
                (UNKNOWN, UNKNOWN, prompt, "upstream", UNKNOWN)
            }
        };
        let [model, revision, weights, device, precision] =
            [self.model_name(), revision, weights, device, precision].map(str::to_owned);
        Provenance { model, revision, weights, prompt, origin, device, precision }
    }

    /// Loads the weights, and from then on runs the passes of concurrent requests together.
    pub fn share(&self, options: &Options) -> Result<()> {
        if let Self::Local(local) = self { local.engine(options)?.share() } else { Ok(()) }
    }

    /// Makes the next request read its whole prompt, so that its time does not depend on what came before.
    pub fn forget_prompts(&self) {
        if let Self::Local(local) = self {
            local.engine.get().inspect(|engine| engine.forget_prompts());
        }
    }

    /// The memory that a case takes apart from the model, however few of its lines are revised.
    pub fn parsing_bytes(case: &Case) -> usize {
        PARSING_BYTES * case.code.len().max(case.revision.as_ref().map_or(0, String::len))
    }

    pub fn writer<'a>(
        &'a self,
        subject: &'a Subject<'a>,
        options: &Options,
        interrupt: Interrupt,
    ) -> Result<Box<dyn Writer + 'a>> {
        Ok(match self {
            Self::Local(local) => {
                let plan = Plan::new(&local.model, subject, options)?;
                let expected = plan.expected_tokens();
                let parsing = Self::parsing_bytes(subject.case);
                let forecast =
                    Forecast { reply_tokens: expected + GROWTH_TOKENS, forks: subject.case.revision.is_none() };
                let decoder = local.engine(options)?.decoder(interrupt).beside(parsing).expecting(forecast);
                let writer = LocalWriter::new(plan, decoder);
                local.model.allowance.beside(parsing).require(writer.prompt_ids().len(), expected)?;
                Box::new(writer)
            }
            Self::Upstream(client) => Box::new(RemoteWriter::new(client, subject, options, interrupt)?),
        })
    }
}

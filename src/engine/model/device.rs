//! Choosing the device, and with it the backend.

use std::path::Path;

use super::arithmetic::Arithmetic;
use super::checkpoint::Checkpoint;
use super::config::Config;
use super::memory::Headroom;
use super::stock::{Setup, Stock};
use super::transformer::Transformer;
use super::tuned::{Exact, Fast, Kernel, Tuned};
use crate::engine::decode::{Allowance, Footprint, Forward};
use crate::support::error::{Error, Result};

const FLOAT: usize = size_of::<f32>();
/// A token of a reply with its rivals, as the decoder, a revision and its JSON hold it.
const TOKEN_RECORD_BYTES: usize = 2048;

/// Where the model runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Device {
    /// CUDA if this build has it and a GPU answers, otherwise the CPU
    #[default]
    Auto,
    /// Our own kernels, for the widest vectors that the processor has
    Cpu,
    /// The first NVIDIA GPU, in a build with the feature `cuda`
    Cuda,
}

/// A device that has been found to work, and the backend for it.
#[derive(Debug, Clone)]
pub enum Placement {
    Tuned(Kernel, Arithmetic),
    Stock(Setup),
}

impl Placement {
    pub fn choose(device: Device, arithmetic: Arithmetic) -> Result<Self> {
        let cpu = Self::Tuned(Kernel::available()[0], arithmetic);
        match device {
            Device::Cpu => Ok(cpu),
            Device::Cuda => Self::cuda(arithmetic),
            Device::Auto => Ok(Self::cuda(arithmetic).unwrap_or(cpu)),
        }
    }

    fn cuda(arithmetic: Arithmetic) -> Result<Self> {
        if !cfg!(feature = "cuda") {
            return Err(Error::Input("this build has no CUDA support; build it with `--features cuda`".into()));
        }
        // By default each thread has a stream of its own, and would not wait for the others' work.
        let device = candle_core::Device::new_cuda_with_stream(0);
        let device = device.map_err(|error| Error::Input(format!("no CUDA device answers: {error}")))?;
        #[cfg(feature = "cuda")]
        #[allow(unsafe_code)]
        // SAFETY: those events only order the work of different streams, and this device has one.
        unsafe {
            device.as_cuda_device()?.disable_event_tracking();
        }
        Ok(Self::Stock(Setup::new(device, arithmetic)))
    }

    /// The narrowest numbers that activations are rounded to.
    pub fn precision(&self) -> &'static str {
        match self {
            Self::Tuned(_, Arithmetic::Fast) => "i16",
            Self::Stock(Setup { arithmetic: Arithmetic::Fast, .. }) => "f16 or bf16",
            _ => "f32",
        }
    }

    pub fn device_name(&self) -> &'static str {
        match self {
            Self::Stock(setup) if setup.device.is_cuda() => "cuda",
            _ => "cpu",
        }
    }

    /// The bytes that the weights would take here, and those that are left, where the system tells.
    fn memory(&self, checkpoint: &Checkpoint, chosen: Option<u64>) -> Result<(u64, Option<Headroom>)> {
        Ok(match self {
            Self::Tuned(_, Arithmetic::Fast) => {
                (Tuned::<Fast>::weight_bytes(checkpoint)?, Headroom::of_process(chosen))
            }
            Self::Tuned(_, Arithmetic::Exact) => {
                (Tuned::<Exact>::weight_bytes(checkpoint)?, Headroom::of_process(chosen))
            }
            Self::Stock(setup) => {
                let bytes = setup.model_bytes(checkpoint)?;
                (bytes, setup.headroom(bytes, chosen))
            }
        })
    }

    /// What requests may take beside the weights. `None` also if those do not fit, which `load` tells.
    pub(super) fn allowance(
        &self,
        config: &Config,
        checkpoint: &Checkpoint,
        chosen: Option<u64>,
    ) -> Result<Option<Allowance>> {
        let (weights, headroom) = self.memory(checkpoint, chosen)?;
        let footprint = self.footprint(config);
        Ok(headroom.and_then(|own| Some(Allowance { bytes: own.budget(weights)?, limit: own.limit, footprint })))
    }

    fn footprint(&self, config: &Config) -> Footprint {
        let Config { layers, heads, hidden_size, intermediate_size, vocab_size, .. } = *config;
        let activations = 6 * hidden_size + 2 * heads.qkv_width() + 2 * intermediate_size;
        let reply_token = FLOAT * hidden_size + TOKEN_RECORD_BYTES;
        let on_cpu = |position_bytes| Footprint {
            position: layers * position_bytes,
            reply_token,
            pair: FLOAT * layers,
            // The logits are copied once, from the product into the distributions.
            row: FLOAT * (2 * vocab_size + activations),
            row_position: FLOAT * heads.query,
            forks_share: true,
            page: 0,
            other: 0,
        };
        match self {
            Self::Tuned(_, Arithmetic::Fast) => on_cpu(Tuned::<Fast>::position_bytes(heads)),
            Self::Tuned(_, Arithmetic::Exact) => on_cpu(Tuned::<Exact>::position_bytes(heads)),
            Self::Stock(setup) => setup.footprint(config, reply_token),
        }
    }

    pub(super) fn load(
        &self,
        config: &Config,
        checkpoint: &Checkpoint,
        chosen: Option<u64>,
        weights_cache: Option<&Path>,
        threads: usize,
    ) -> Result<Box<dyn Forward>> {
        let (weights, headroom) = self.memory(checkpoint, chosen)?;
        let remedy = match self.device_name() {
            "cpu" => "a smaller model, or fewer bits",
            _ => "`--device cpu`, a smaller model, or fewer bits",
        };
        headroom.map_or(Ok(()), |headroom| headroom.require(weights, remedy))?;
        Ok(match self {
            Self::Tuned(kernel, Arithmetic::Fast) => {
                Box::new(Transformer::load(Tuned::<Fast>::new(*kernel, weights_cache)?, config, checkpoint, threads)?)
            }
            Self::Tuned(kernel, Arithmetic::Exact) => {
                Box::new(Transformer::load(Tuned::<Exact>::new(*kernel, weights_cache)?, config, checkpoint, threads)?)
            }
            Self::Stock(setup) => {
                Box::new(Transformer::load(Stock::new(setup.clone(), config), config, checkpoint, threads)?)
            }
        })
    }
}

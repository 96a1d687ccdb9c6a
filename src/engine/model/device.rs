//! Choosing the device, and with it the backend.

use super::arithmetic::Arithmetic;
use super::checkpoint::Checkpoint;
use super::config::Config;
use super::memory::Headroom;
use super::stock::Stock;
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
    Stock(candle_core::Device),
}

impl Placement {
    pub fn choose(device: Device, arithmetic: Arithmetic) -> Result<Self> {
        let cpu = Self::Tuned(Kernel::available()[0], arithmetic);
        match device {
            Device::Cpu => Ok(cpu),
            Device::Cuda => Self::cuda(),
            Device::Auto => Ok(Self::cuda().unwrap_or(cpu)),
        }
    }

    fn cuda() -> Result<Self> {
        if !cfg!(feature = "cuda") {
            return Err(Error::Input("this build has no CUDA support; build it with `--features cuda`".into()));
        }
        // By default each thread has a stream of its own, and would not wait for the others' work.
        let device = candle_core::Device::new_cuda_with_stream(0);
        device.map(Self::Stock).map_err(|error| Error::Input(format!("no CUDA device answers: {error}")))
    }

    /// The narrowest numbers that activations are rounded to.
    pub fn precision(&self) -> &'static str {
        match self {
            Self::Tuned(_, Arithmetic::Fast) => "i16",
            _ => "f32",
        }
    }

    pub fn device_name(&self) -> &'static str {
        match self {
            Self::Stock(device) if device.is_cuda() => "cuda",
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
            #[cfg(feature = "cuda")]
            Self::Stock(candle_core::Device::Cuda(gpu)) => {
                let free = gpu.cuda_stream().context().mem_get_info().ok();
                let free = free.map(|(free, _)| Headroom { bytes: free as u64, limit: "the GPU's free memory" });
                let chosen = chosen.map(|bytes| Headroom { bytes, limit: "--max-memory" });
                (checkpoint.memory(|_| 32.0)?, free.into_iter().chain(chosen).min())
            }
            Self::Stock(_) => (checkpoint.memory(|_| 32.0)?, Headroom::of_process(chosen)),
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
        let tuned = Footprint {
            position: 2 * FLOAT * layers * heads.key_value * heads.size,
            reply_token: FLOAT * hidden_size + TOKEN_RECORD_BYTES,
            pair: FLOAT * layers,
            // The logits are copied once, from the product into the distributions.
            row: FLOAT * (2 * vocab_size + activations),
            row_position: FLOAT * heads.query,
            forks_share: true,
            other: 0,
        };
        match self {
            Self::Tuned(_, Arithmetic::Exact) => tuned,
            Self::Tuned(_, Arithmetic::Fast) => {
                Footprint { position: layers * Tuned::<Fast>::position_bytes(heads), ..tuned }
            }
            // Whole matrices of attention in place of triangles, f64 in the softmax and the rollout, and a copy for each step.
            Self::Stock(_) => Footprint {
                position: tuned.position + 2 * tuned.position / layers,
                pair: 3 * tuned.pair + 6 * FLOAT,
                row: 4 * tuned.row,
                row_position: 4 * tuned.row_position,
                forks_share: false,
                ..tuned
            },
        }
    }

    pub(super) fn load(
        &self,
        config: &Config,
        checkpoint: &Checkpoint,
        chosen: Option<u64>,
        threads: usize,
    ) -> Result<Box<dyn Forward>> {
        let (weights, headroom) = self.memory(checkpoint, chosen)?;
        headroom.map_or(Ok(()), |headroom| headroom.require(weights))?;
        Ok(match self {
            Self::Tuned(kernel, Arithmetic::Fast) => {
                Box::new(Transformer::load(Tuned::<Fast>::new(*kernel), config, checkpoint, threads)?)
            }
            Self::Tuned(kernel, Arithmetic::Exact) => {
                Box::new(Transformer::load(Tuned::<Exact>::new(*kernel), config, checkpoint, threads)?)
            }
            Self::Stock(device) => Box::new(Transformer::load(Stock(device.clone()), config, checkpoint, threads)?),
        })
    }
}

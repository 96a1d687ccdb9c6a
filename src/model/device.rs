//! Choosing the device, and with it the backend.

use super::checkpoint::Checkpoint;
use super::config::Config;
use super::stock::Stock;
use super::transformer::Transformer;
use super::tuned::{Kernel, Layout, Tuned};
use crate::decode::Forward;
use crate::error::{Error, Result};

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
    Tuned(Kernel),
    Stock(candle_core::Device),
}

impl Placement {
    pub fn choose(device: Device) -> Result<Self> {
        let cpu = Self::Tuned(Kernel::available()[0]);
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

    pub fn device_name(&self) -> &'static str {
        match self {
            Self::Stock(device) if device.is_cuda() => "cuda",
            _ => "cpu",
        }
    }

    /// The bytes that the weights would take here, and those that are free, where the system tells.
    fn memory(&self, checkpoint: &Checkpoint) -> Result<(u64, Option<u64>)> {
        Ok(match self {
            Self::Tuned(_) => (checkpoint.memory(|format| Layout::of(format).bits())?, free_memory()),
            #[cfg(feature = "cuda")]
            Self::Stock(candle_core::Device::Cuda(gpu)) => (
                checkpoint.memory(|_| 32)?,
                gpu.cuda_stream().context().mem_get_info().ok().map(|(free, _)| free as u64),
            ),
            Self::Stock(_) => (checkpoint.memory(|_| 32)?, free_memory()),
        })
    }

    /// How many tokens' keys and values fit beside the weights. `None` also if those do not fit, which `load` tells.
    pub(super) fn affordable_tokens(&self, config: &Config, checkpoint: &Checkpoint) -> Result<Option<usize>> {
        let (needed, free) = self.memory(checkpoint)?;
        let per_token = 2 * size_of::<f32>() * config.layers * config.heads.key_value * config.heads.size;
        Ok(free.and_then(|free| free.checked_sub(needed)).map(|spare| spare as usize / per_token))
    }

    pub(super) fn load(&self, config: &Config, checkpoint: &Checkpoint, threads: usize) -> Result<Box<dyn Forward>> {
        self.memory(checkpoint).and_then(|(needed, free)| require_memory(needed, free))?;
        Ok(match self {
            Self::Tuned(kernel) => Box::new(Transformer::load(Tuned(*kernel), config, checkpoint, threads)?),
            Self::Stock(device) => Box::new(Transformer::load(Stock(device.clone()), config, checkpoint, threads)?),
        })
    }
}

/// `None` where the system does not tell.
fn free_memory() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory();
    // A container's own count of what is free takes cached files for used, so only its limit is of use.
    let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    Some(system.available_memory().min(limit)).filter(|&free| free > 0)
}

/// Loading would end with a kill, and no message.
pub(super) fn require_memory(needed: u64, free: Option<u64>) -> Result<()> {
    let Some(free) = free.filter(|&free| free < needed) else { return Ok(()) };
    let [needed, free] = [needed, free].map(|bytes| bytes as f64 / 1e9);
    Err(Error::Engine(format!(
        "the weights need {needed:.1} GB of memory, and {free:.1} GB is free; use a smaller model, or fewer bits on the CPU"
    )))
}

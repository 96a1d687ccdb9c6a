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
    Cpu,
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
        let device = candle_core::Device::new_cuda(0);
        device.map(Self::Stock).map_err(|error| Error::Input(format!("no CUDA device answers: {error}")))
    }

    pub fn device_name(&self) -> &'static str {
        match self {
            Self::Stock(device) if device.is_cuda() => "cuda",
            _ => "cpu",
        }
    }

    pub(super) fn load(&self, config: &Config, checkpoint: &Checkpoint, threads: usize) -> Result<Box<dyn Forward>> {
        if let Self::Tuned(_) = self {
            require_memory(checkpoint.memory(|format| Layout::of(format).bits())?, free_memory())?;
        }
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
        "the weights need {needed:.1} GB of memory, and {free:.1} GB is free; use a smaller model, or a GGUF file at Q4_K_M"
    )))
}

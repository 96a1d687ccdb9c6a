//! Choosing the device, and with it the backend.

use super::checkpoint::Checkpoint;
use super::config::Config;
use super::stock::Stock;
use super::transformer::Transformer;
use super::tuned::{Kernel, Tuned};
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
        Ok(match self {
            Self::Tuned(kernel) => Box::new(Transformer::load(Tuned(*kernel), config, checkpoint, threads)?),
            Self::Stock(device) => Box::new(Transformer::load(Stock(device.clone()), config, checkpoint, threads)?),
        })
    }
}

//! How large each tensor's values are, so that activations keep their size through every layer.

use fastrand::Rng;
use lodger_gguf::blocks::{Spread, fill_random};
use lodger_gguf::{Error, TensorInfo};
use lodger_model::{Mixer, Network, Weight};

use crate::skew::Routers;

/// Small enough to stay in the CPU's cache between being made and being written.
const PIECE_BYTES: usize = 256 << 10;
const NORM: Spread = Spread { mean: 1.0, deviation: 0.1 };
/// Every value is negative, which makes a sound decay whether the file's dialect takes it for the
/// rate or for the rate's logarithm.
const DECAY_RATE: Spread = Spread { mean: -1.0, deviation: 0.5 };
const STEP_BIAS: Spread = Spread { mean: -2.0, deviation: 0.5 };
/// A mixer's result is partly the same for every token. Were it large, it would favour some experts
/// beyond the stated skew.
const MIXER_GAIN: f32 = 0.25;
/// The spread of the busiest expert's score, and of the logits.
const SCORE_GAIN: f32 = 2.0;

#[derive(Clone, Copy)]
enum Filling {
    Even(Spread),
    /// Each row has a spread of its own, up to this.
    Router(Spread),
}

/// Hands all the tensors' bytes to `take`, in order and in pieces.
pub(crate) fn generate(
    blueprint: &Network,
    routers: &Routers,
    seed: u32,
    mut take: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut buffer = Vec::new();
    for (tensor, filling) in blueprint.tensors.iter().zip(fillings(blueprint)) {
        let mut rng = generator(seed, tensor);
        for (bytes, spread) in pieces(tensor, filling, routers, &mut rng) {
            buffer.resize(bytes, 0);
            fill_random(tensor.ty, spread, &mut buffer, |bytes| randomise(&mut rng, bytes));
            take(&buffer)?;
        }
    }
    Ok(())
}

/// A tensor's values follow from its name, so a shorter twin has the first layers of a longer one.
fn generator(seed: u32, tensor: &TensorInfo) -> Rng {
    let mix = |seed, byte| Rng::with_seed(seed ^ u64::from(byte)).u64(..);
    Rng::with_seed(tensor.name.bytes().fold(u64::from(seed) << 8, mix))
}

fn pieces(
    tensor: &TensorInfo,
    filling: Filling,
    routers: &Routers,
    rng: &mut Rng,
) -> Vec<(usize, Spread)> {
    let bytes = tensor.bytes().0 as usize;
    match filling {
        Filling::Even(spread) => {
            let most = PIECE_BYTES.next_multiple_of(tensor.ty.block_bytes());
            (0..bytes).step_by(most).map(|start| (most.min(bytes - start), spread)).collect()
        }
        Filling::Router(Spread { deviation, .. }) => {
            // A cache that starts with each layer's first experts must not find the busy ones there.
            let mut norms = routers.norms.clone();
            rng.shuffle(&mut norms);
            let row = |norm| (bytes / norms.len(), Spread::centred(norm * deviation));
            norms.iter().map(row).collect()
        }
    }
}

/// One for each entry of the tensor table.
fn fillings(network: &Network) -> Vec<Filling> {
    let tensors = &network.tensors;
    let with_gain = |gain: f32, width: f32| Spread::centred(gain / width.sqrt());
    let width = |tensor: &TensorInfo| tensor.dims.first().map_or(1.0, |&width| width as f32);
    let mut fillings: Vec<_> =
        tensors.iter().map(|tensor| Filling::Even(with_gain(1.0, width(tensor)))).collect();
    let gain = |gain, weight: Weight| with_gain(gain, weight.width as f32);

    let mut special = vec![
        (network.embedding, Spread::centred(1.0)),
        (network.output_norm, NORM),
        (network.output, gain(SCORE_GAIN, network.output)),
    ];
    for layer in &network.layers {
        special.extend([(layer.mixer_norm, NORM), (layer.experts_norm, NORM)]);
        match layer.mixer {
            Mixer::Attention(w) => {
                special
                    .extend(w.head_norms.iter().flat_map(|it| [(it.query, NORM), (it.key, NORM)]));
                special.push((w.output, gain(MIXER_GAIN, w.output)));
            }
            Mixer::DeltaNet(w) => {
                special.extend([(w.rate, DECAY_RATE), (w.step_bias, STEP_BIAS), (w.norm, NORM)]);
                special.push((w.output, gain(MIXER_GAIN, w.output)));
            }
        }
        let router = layer.experts.router;
        fillings[router.tensor] = Filling::Router(gain(SCORE_GAIN, router));
    }
    for (weight, spread) in special {
        fillings[weight.tensor] = Filling::Even(spread);
    }
    fillings
}

/// `Rng::fill` would be unoptimised in a dev build, where this is inlined.
fn randomise(rng: &mut Rng, out: &mut [u8]) {
    let (words, rest) = out.as_chunks_mut();
    words.fill_with(|| rng.u64(..).to_le_bytes());
    rest.fill_with(|| rng.u8(..));
}

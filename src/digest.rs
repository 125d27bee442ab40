//! The one short hash: of long names, of commands and of texts.

/// 64-bit FNV-1a, in hex. Ref names and records hold it, so it must never change.
pub fn digest(bytes: &[u8]) -> String {
    let hash = bytes
        .iter()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3));
    format!("{hash:016x}")
}

// SPDX-License-Identifier: GPL-2.0

//! Enums whose variants have a spelling that users see.

/// Declares an enum from `Variant => "spelling"` pairs. The first variant is zero.
macro_rules! named_enum {
    ($(#[$meta:meta])* $vis:vis enum $name:ident {
        $($(#[$doc:meta])* $variant:ident => $text:literal,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        $vis enum $name { $($(#[$doc])* $variant,)* }

        #[allow(dead_code)]
        impl $name {
            /// Every variant, with its spelling.
            $vis const NAMES: &'static [(Self, &'static str)] = &[$((Self::$variant, $text),)*];

            /// The variant's spelling.
            $vis fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            /// The variant that is spelt `text`, in any case.
            $vis fn named(text: &[u8]) -> Option<Self> {
                let mut all = Self::NAMES.iter();
                all.find(|(_, name)| text.eq_ignore_ascii_case(name.as_bytes())).map(|&(it, _)| it)
            }
        }
    };
}
pub(crate) use named_enum;

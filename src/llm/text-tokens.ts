// A byte-level tokenizer makes at most one token of each UTF-8 byte. Rare scripts, emoji, base64
// and random text come close to that, so it is the estimate, less a discount for ordinary words.

/** The letters that commonly follow each letter, from a to z, in English and in source code. */
const FOLLOWERS =
  `bcdgiklmnprstuvy aeloruy acehiklortu aeiosu acdefglmnprstvwxy aefioru aehiru aeiot
  acdefglmnoprstvz eou ei adeilosuy abeimopu acdegiost bcdflmnoprstuvw aelopru u adeimnorstuy
  aehiopstu aehiorstuy abcdeglmnprst aei aehio pt eos e`.split(/\s+/)

/** Costs are in quarters of a token. */
const BYTE = 4
const ASCII = 128
const SPACE = 32
/** Few words are longer, and the tokens of a longer run of letters are short. */
const LONGEST_RUN = 8

/** The cost of each ASCII character after each other one. */
function pairCosts(): Uint8Array {
  const costs = new Uint8Array(ASCII * ASCII).fill(BYTE)
  const set = (first: string, second: string, cost: number): void => {
    costs[first.charCodeAt(0) * ASCII + second.charCodeAt(0)] = cost
  }
  FOLLOWERS.forEach((followers, index) => {
    const letter = String.fromCharCode('a'.charCodeAt(0) + index)
    for (const first of [letter, letter.toUpperCase()]) {
      set(' ', first, 0)
      set(first, first, 2)
      for (const second of followers) set(first, second, 1)
    }
  })
  set(' ', ' ', 1)
  return costs
}

const PAIR_COSTS = pairCosts()

function wideCost(code: number): number {
  const isCyrillicLetter = code >= 0x430 && code <= 0x44f
  if (isCyrillicLetter) return BYTE
  const isHalfOfPair = code >= 0xd800 && code <= 0xdfff
  return (code < 0x800 || isHalfOfPair ? 2 : 3) * BYTE
}

/** A high estimate of the tokens in `text`: never more than its UTF-8 bytes. */
export function textTokens(text: string): number {
  let quarters = 0
  let previous = 0
  let run = 0
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i)
    if (code >= ASCII) {
      quarters += wideCost(code)
      previous = 0
      continue
    }
    const cost = PAIR_COSTS[previous * ASCII + code] as number
    run = cost === 1 && code !== SPACE ? run + 1 : 0
    quarters += run > LONGEST_RUN ? 2 : cost
    previous = code
  }
  return Math.ceil(quarters / BYTE)
}

import ipaddr from 'ipaddr.js'

/** An IP address, however it was spelled. An IPv4-mapped one is its IPv4 address. */
export interface Address {
  /** A number for IPv4, a bigint for IPv6. */
  readonly bits: number | bigint
  /** The IPv4 address inside a NAT64, 6to4 or Teredo address. */
  readonly embedded: number | undefined
  /** What it is counted as: an IPv4 address, or an IPv6 /56. */
  readonly key: string
  /** The /24 or /48 around `key`. */
  readonly subnet: string
}

const MAPPED_PREFIX = '::ffff:'
const LONGEST_SPELLING = 100
const NOT_IPV4 = -1
const DOT = 46
const ZERO = 48

/** Dotted decimal only. A leading zero is octal to some readers, so it is refused. */
function ipv4Bits(text: string): number {
  let bits = 0
  let octet = NOT_IPV4
  let dots = 0
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i)
    if (code === DOT && octet !== NOT_IPV4) {
      bits = bits * 256 + octet
      octet = NOT_IPV4
      dots += 1
    } else {
      const digit = code - ZERO
      if (digit < 0 || digit > 9 || octet === 0) return NOT_IPV4
      octet = octet === NOT_IPV4 ? digit : octet * 10 + digit
      if (octet > 255) return NOT_IPV4
    }
  }
  return dots === 3 && octet !== NOT_IPV4 ? bits * 256 + octet : NOT_IPV4
}

function dotted(bits: number): string {
  return `${bits >>> 24}.${(bits >>> 16) & 255}.${(bits >>> 8) & 255}.${bits & 255}`
}

/** An address that is counted as IPv4. Few requests need its subnet, so that is made on demand. */
class Ipv4Address implements Address {
  constructor(
    readonly bits: number | bigint,
    readonly key: string,
    readonly embedded: number | undefined = undefined,
  ) {}

  get subnet(): string {
    return `${this.key.slice(0, this.key.lastIndexOf('.'))}.0/24`
  }
}

function parseIpv4(text: string): Address | undefined {
  const bits = ipv4Bits(text)
  return bits === NOT_IPV4 ? undefined : new Ipv4Address(bits, text)
}

function embeddedIpv4(bits: bigint): number | undefined {
  const last32 = Number(bits & 0xffffffffn)
  if (bits >> 32n === 0x64ff9b0000000000000000n) return last32
  if (bits >> 80n === 0x64ff9b0001n) return last32
  if (bits >> 112n === 0x2002n) return Number((bits >> 80n) & 0xffffffffn)
  if (bits >> 96n === 0x20010000n) return ~last32 >>> 0
  return undefined
}

/** `groups` are the leading ones; the rest are zero. */
function prefixText(groups: number[], length: number): string {
  while (groups.at(-1) === 0) groups.pop()
  return `${groups.map((group) => group.toString(16)).join(':')}::/${length}`
}

function parseIpv6(spelling: string): Address | undefined {
  // The library reads `::1.2.3.4` as mapped, so a dotted tail is turned into groups first.
  const text = spelling.replace(/%.*/s, '').replace(/(?<=:)[^:]*\.[^:]*$/, (tail) => {
    const bits = ipv4Bits(tail)
    return bits === NOT_IPV4 ? '?' : `${(bits >>> 16).toString(16)}:${(bits & 0xffff).toString(16)}`
  })
  if (!text.includes(':') || !ipaddr.IPv6.isValid(text)) return undefined
  const groups = ipaddr.IPv6.parse(text).parts
  const bits = groups.reduce((sum, group) => (sum << 16n) | BigInt(group), 0n)
  if (bits >> 32n === 0xffffn) {
    const mapped = Number(bits & 0xffffffffn)
    return new Ipv4Address(mapped, dotted(mapped))
  }
  const embedded = embeddedIpv4(bits)
  if (embedded !== undefined) return new Ipv4Address(bits, dotted(embedded), embedded)
  const site = groups.slice(0, 3)
  const key = prefixText([...site, (groups[3] as number) & 0xff00], 56)
  return { bits, embedded, key, subnet: prefixText(site, 48) }
}

const WITH_PORT = /^(?:\[([^\]]+)\]|([\d.]+))(?::(?:\d{1,5}|_[\w.-]+))?$/

function parseAnySpelling(text: string): Address | undefined {
  const [, bracketed, plain] = WITH_PORT.exec(text) ?? []
  return plain === undefined ? parseIpv6(bracketed ?? text) : parseIpv4(plain)
}

const MOST_REMEMBERED = 10_000
const remembered = new Map<string, Address>()

/** Accepts a port, brackets and a zone. Returns nothing for junk. */
export function parseAddress(text: string): Address | undefined {
  if (text.length > LONGEST_SPELLING) return undefined
  const plain = parseIpv4(text.startsWith(MAPPED_PREFIX) ? text.slice(MAPPED_PREFIX.length) : text)
  if (plain !== undefined) return plain
  let address = remembered.get(text)
  if (address === undefined) {
    address = parseAnySpelling(text)
    if (remembered.size >= MOST_REMEMBERED) remembered.clear()
    if (address !== undefined) remembered.set(text, address)
  }
  return address
}

import type { Request } from 'express'
import ipaddr from 'ipaddr.js'
import { type Address, parseAddress } from '../http/address/address.js'

/** The prefix length of `Address.key`. */
export const DEFAULT_SUBNET = 56

function keyOf(address: Address, spelling: string, subnet: number | false): string {
  const { bits, embedded, key } = address
  if (typeof bits === 'number' || embedded !== undefined || subnet === DEFAULT_SUBNET) return key
  if (!subnet) return spelling
  const hostBits = BigInt(128 - subnet)
  const network = ((bits >> hostBits) << hostBits).toString(16).padStart(32, '0')
  return `${ipaddr.fromByteArray([...Buffer.from(network, 'hex')])}/${subnet}`
}

/** An IPv4 address, or the network around an IPv6 one. Any other text comes back unchanged. */
export function ipKeyGenerator(ip: string, ipv6Subnet: number | false = DEFAULT_SUBNET): string {
  const address = typeof ip === 'string' ? parseAddress(ip) : undefined
  return address === undefined ? ip : keyOf(address, ip, ipv6Subnet)
}

/** Junk in a forwarding header counts against the proxy that passed it on. */
export function requestKey(request: Request, subnet: number | false): string {
  const ip = request.ip ?? ''
  const address = parseAddress(ip)
  if (address !== undefined) return keyOf(address, ip, subnet)
  return ipKeyGenerator(request.socket?.remoteAddress ?? 'unknown', subnet)
}

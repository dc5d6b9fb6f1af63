import path from 'node:path'
import { program } from '../../scripts/program-list.js'
import { folderWith, launch } from './gateway.js'
import { waitForPort } from './net.js'

const SCRATCH = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi']

/** Runs a whole nginx configuration, with its files in a new folder, until the test ends. */
export async function runNginx(config: string, port: number) {
  const scratch = SCRATCH.map((name) => `${name}_temp_path ${name};`).join(' ')
  const contained = config.replace(/^\s*http \{/m, `http { access_log access.log; ${scratch}`)
  const folder = folderWith({ 'nginx.conf': contained })
  const settings = 'daemon off; master_process off; pid nginx.pid;'
  const args = ['-p', folder, '-c', path.join(folder, 'nginx.conf'), '-e', 'stderr', '-g', settings]
  const nginx = launch(program('nginx'), args)
  await waitForPort(port).catch(() => Promise.reject(new Error(nginx.output())))
  return { ...nginx, folder }
}

import { expect, test } from 'vitest'
import { program } from '../../scripts/program-list.js'
import { behind, expectLimits, TOKEN } from '../gateway/front-proxy.js'
import { eventually } from '../gateway/rig.js'
import { folderWith, launch } from '../support/gateway.js'
import { send } from '../support/net.js'

test('Traefik gives its client the 429 and its headers', async () => {
  const setup = await behind('deploy/traefik/dynamic.yaml')
  const cwd = folderWith({ 'dynamic.yaml': setup.text })
  const args = [
    `--entrypoints.web.address=127.0.0.1:${setup.port}`,
    '--providers.file.filename=dynamic.yaml',
    '--global.checknewversion=false',
    '--global.sendanonymoususage=false',
  ]
  launch(program('traefik'), args, { cwd, env: { HEADGATE_TOKEN: TOKEN } })
  // It listens before it has read its routes.
  await eventually(async () => expect((await send(setup.url, '/free')).status).toBe(200))
  await expectLimits(setup)
})
